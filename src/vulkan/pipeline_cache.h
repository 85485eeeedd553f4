// VkPipelineCache: kernels in memory, by key.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "vulkan/kernel_codec.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

struct PipelineCache : Object {
  // Keeps the entries of `data` up to the first that is damaged or foreign.
  explicit PipelineCache(std::span<const std::byte> data);

  std::shared_ptr<const Kernel> find(const CacheKey& key);
  void insert(const CacheKey& key, std::shared_ptr<const Kernel> kernel);
  std::vector<CacheEntry> entries();

 private:
  std::mutex mutex_;
  std::map<CacheKey, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace tessera::vulkan
