#include "vulkan/pipeline_cache.h"

#include <cstring>

#include "vulkan/device.h"

namespace tessera::vulkan {

using Header = VkPipelineCacheHeaderVersionOne;

// The header needs no check: each entry names its build, and its key the target.
PipelineCache::PipelineCache(std::span<const std::byte> data) {
  data = data.subspan(std::min(data.size(), sizeof(Header)));
  while (const std::optional<CacheEntry> entry = decode_entry(data)) insert(entry->key, entry->kernel);
}

std::shared_ptr<const Kernel> PipelineCache::find(const CacheKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(key);
  return found != kernels_.end() ? found->second : nullptr;
}

void PipelineCache::insert(const CacheKey& key, std::shared_ptr<const Kernel> kernel) {
  const std::lock_guard lock(mutex_);
  kernels_.emplace(key, std::move(kernel));
}

std::vector<CacheEntry> PipelineCache::entries() {
  const std::lock_guard lock(mutex_);
  std::vector<CacheEntry> all;
  all.reserve(kernels_.size());
  for (const auto& [key, kernel] : kernels_) all.push_back({key, kernel});
  return all;
}

VkResult create_pipeline_cache(Device* device, const VkPipelineCacheCreateInfo* info,
                               const VkAllocationCallbacks* callbacks, VkPipelineCache* cache) {
  return device->create<PipelineCache>(
      callbacks, cache, std::span(static_cast<const std::byte*>(info->pInitialData), info->initialDataSize));
}

void destroy_pipeline_cache(Device* device, PipelineCache* cache, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, cache);
}

VkResult merge_pipeline_caches(Device*, PipelineCache* cache, uint32_t count,
                               const VkPipelineCache* sources) {
  for (VkPipelineCache source : std::span(sources, count)) {
    for (const CacheEntry& entry : from(source)->entries()) cache->insert(entry.key, entry.kernel);
  }
  return VK_SUCCESS;
}

VkResult get_pipeline_cache_data(Device* device, PipelineCache* cache, size_t* size, void* data) {
  const size_t room = data ? *size : SIZE_MAX;
  *size = 0;
  auto append = [&](std::span<const std::byte> bytes) {
    if (bytes.size() > room - *size) return false;
    if (data) std::memcpy(static_cast<std::byte*>(data) + *size, bytes.data(), bytes.size());
    *size += bytes.size();
    return true;
  };
  const VkPhysicalDeviceProperties& properties = device->physical.properties;
  Header header{sizeof(Header), VK_PIPELINE_CACHE_HEADER_VERSION_ONE, properties.vendorID,
                properties.deviceID};
  std::ranges::copy(properties.pipelineCacheUUID, header.pipelineCacheUUID);
  if (!append(std::as_bytes(std::span(&header, 1)))) return VK_INCOMPLETE;
  for (const CacheEntry& entry : cache->entries()) {
    if (!append(encode_entry(entry.key, *entry.kernel))) return VK_INCOMPLETE;
  }
  return VK_SUCCESS;
}

}  // namespace tessera::vulkan
