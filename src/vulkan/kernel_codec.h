// Cache keys, and kernels as checksummed bytes: for VkPipelineCache, the disk cache and shader binaries.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tessera/compiler.h"

namespace tessera::vulkan {

struct CacheKey {
  uint64_t high, low;
  auto operator<=>(const CacheKey&) const = default;
};

std::string to_string(const CacheKey& key);

// Covers everything that shapes the code, this build of the driver included.
CacheKey cache_key(std::span<const uint32_t> spirv, const CompileOptions& options);

struct CacheEntry {
  CacheKey key;
  std::shared_ptr<const Kernel> kernel;
};

std::vector<std::byte> encode_entry(const CacheKey& key, const Kernel& kernel);

// Takes one entry off the front of `bytes`. Gives nothing if it is damaged or from another build.
std::optional<CacheEntry> decode_entry(std::span<const std::byte>& bytes);

}  // namespace tessera::vulkan
