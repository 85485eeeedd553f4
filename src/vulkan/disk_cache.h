// Compiled kernels on disk, a file each. Whatever goes wrong here costs a recompile and nothing else.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "vulkan/kernel_codec.h"

namespace tessera::vulkan {

// Safe for many threads and processes: it keeps no state but the files, which appear by rename.
class DiskCache {
 public:
  static constexpr uint64_t kDefaultCapacity = uint64_t{512} << 20;

  // An empty directory name turns it off.
  explicit DiskCache(std::string directory, uint64_t capacity = kDefaultCapacity)
      : directory_(std::move(directory)), capacity_(capacity) {}

  std::shared_ptr<const Kernel> find(const CacheKey& key) const;
  void insert(const CacheKey& key, const Kernel& kernel) const;

 private:
  std::string shard_path(const CacheKey& key) const;
  std::string entry_path(const CacheKey& key) const;

  std::string directory_;
  uint64_t capacity_;
};

}  // namespace tessera::vulkan
