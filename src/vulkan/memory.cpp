#include "vulkan/memory.h"

#include <algorithm>

#include "vulkan/device.h"

namespace tessera::vulkan {
namespace {

std::unique_ptr<device::Memory> obtain_memory(Device& device, const VkMemoryAllocateInfo& info) {
  const auto* import = find<VkImportMemoryHostPointerInfoEXT>(info.pNext);
  if (import && import->handleType)
    return device.hardware->import_host(import->pHostPointer, info.allocationSize);
  if (info.allocationSize > device.physical.hardware().heaps.at(info.memoryTypeIndex).size) {
    throw device::Error(device::Error::Kind::out_of_memory, "the allocation is larger than its heap");
  }
  std::unique_ptr<device::Memory> memory =
      device.hardware->allocate(info.allocationSize, info.memoryTypeIndex);
  if (const uint32_t seed = device.physical.hardware().emulation.seed) {
    std::fill_n(reinterpret_cast<uint32_t*>(memory->host()), info.allocationSize / sizeof(uint32_t),
                poison_word(seed));
  }
  return memory;
}

}  // namespace

DeviceMemory::DeviceMemory(Device& device, const VkMemoryAllocateInfo& info)
    : memory(obtain_memory(device, info)),
      size(info.allocationSize),
      heap_usage(device.physical.heap_usage[info.memoryTypeIndex]) {
  heap_usage += size;
}

BufferDescriptor describe(const VkDescriptorBufferInfo& info) {
  const Buffer* buffer = from(info.buffer);
  if (!buffer || !buffer->address || info.offset >= buffer->size) return {};
  const auto size = std::min<uint64_t>({info.range, buffer->size - info.offset, UINT32_MAX});
  return {buffer->address + info.offset, static_cast<uint32_t>(size)};
}

void write_requirements(const Device& device, uint64_t size, VkMemoryRequirements2* requirements) {
  const uint32_t alignment = std::max(kResourceAlignment, device.physical.hardware().buffer_alignment);
  requirements->memoryRequirements = {size, alignment, device.physical.all_memory_types()};
  if (auto* dedicated = find_output<VkMemoryDedicatedRequirements>(requirements->pNext)) {
    dedicated->prefersDedicatedAllocation = dedicated->requiresDedicatedAllocation = VK_FALSE;
  }
}

void write_bind_status(const void* chain) {
  if (const auto* status = find<VkBindMemoryStatus>(chain)) *status->pResult = VK_SUCCESS;
}

VkExternalMemoryProperties external_memory_properties(VkExternalMemoryHandleTypeFlagBits type) {
  const bool importable = type == VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
  return {importable ? VkFlags{VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT} : 0, 0, type};
}

VkResult allocate_memory(Device* device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  return device->create<DeviceMemory>(callbacks, memory, *device, *info);
}

void free_memory(Device* device, DeviceMemory* memory, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, memory);
}

VkResult map_memory(Device*, DeviceMemory* memory, VkDeviceSize offset, VkDeviceSize, VkMemoryMapFlags,
                    void** data) {
  if (!memory->memory->host()) return VK_ERROR_MEMORY_MAP_FAILED;
  *data = memory->memory->host() + offset;
  return VK_SUCCESS;
}

VkResult map_memory2(Device* device, const VkMemoryMapInfo* info, void** data) {
  return map_memory(device, from(info->memory), info->offset, info->size, info->flags, data);
}

void get_device_memory_commitment(Device*, DeviceMemory* memory, VkDeviceSize* bytes) {
  *bytes = memory->size;
}

VkResult get_memory_host_pointer_properties(Device* device, VkExternalMemoryHandleTypeFlagBits type,
                                            const void*, VkMemoryHostPointerPropertiesEXT* properties) {
  if (!external_memory_properties(type).externalMemoryFeatures) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  properties->memoryTypeBits = 1U << device->physical.host_visible_heap();
  return VK_SUCCESS;
}

void get_physical_device_external_buffer_properties(PhysicalDevice*,
                                                    const VkPhysicalDeviceExternalBufferInfo* info,
                                                    VkExternalBufferProperties* properties) {
  properties->externalMemoryProperties = external_memory_properties(info->handleType);
}

void get_device_group_peer_memory_features(Device*, uint32_t, uint32_t, uint32_t,
                                           VkPeerMemoryFeatureFlags* features) {
  *features = VK_PEER_MEMORY_FEATURE_COPY_SRC_BIT | VK_PEER_MEMORY_FEATURE_COPY_DST_BIT |
              VK_PEER_MEMORY_FEATURE_GENERIC_SRC_BIT | VK_PEER_MEMORY_FEATURE_GENERIC_DST_BIT;
}

VkResult create_buffer(Device* device, const VkBufferCreateInfo* info, const VkAllocationCallbacks* callbacks,
                       VkBuffer* buffer) {
  if (info->size > device->physical.extended_properties.maxBufferSize) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return device->create<Buffer>(callbacks, buffer, info->size);
}

void destroy_buffer(Device* device, Buffer* buffer, const VkAllocationCallbacks* callbacks) {
  if (buffer) device->reports.remove_range(*buffer);
  device->destroy(callbacks, buffer);
}

void get_buffer_memory_requirements(Device* device, Buffer* buffer, VkMemoryRequirements* requirements) {
  VkMemoryRequirements2 chain{};
  write_requirements(*device, buffer->size, &chain);
  *requirements = chain.memoryRequirements;
}

void get_buffer_memory_requirements2(Device* device, const VkBufferMemoryRequirementsInfo2* info,
                                     VkMemoryRequirements2* requirements) {
  write_requirements(*device, from(info->buffer)->size, requirements);
}

void get_device_buffer_memory_requirements(Device* device, const VkDeviceBufferMemoryRequirements* info,
                                           VkMemoryRequirements2* requirements) {
  write_requirements(*device, info->pCreateInfo->size, requirements);
}

VkResult bind_buffer_memory(Device*, Buffer* buffer, DeviceMemory* memory, VkDeviceSize offset) {
  buffer->address = memory->memory->address() + offset;
  return VK_SUCCESS;
}

VkResult bind_buffer_memory2(Device* device, uint32_t count, const VkBindBufferMemoryInfo* infos) {
  for (const VkBindBufferMemoryInfo& info : std::span(infos, count)) {
    bind_buffer_memory(device, from(info.buffer), from(info.memory), info.memoryOffset);
    write_bind_status(info.pNext);
  }
  return VK_SUCCESS;
}

VkDeviceAddress get_buffer_device_address(Device* device, const VkBufferDeviceAddressInfo* info) {
  device->reports.add_range(*from(info->buffer));
  return from(info->buffer)->address;
}

// Addresses cannot be captured for replay, and 0 says so.
uint64_t get_buffer_opaque_capture_address(Device*, const VkBufferDeviceAddressInfo*) { return 0; }
uint64_t get_device_memory_opaque_capture_address(Device*, const VkDeviceMemoryOpaqueCaptureAddressInfo*) {
  return 0;
}

}  // namespace tessera::vulkan
