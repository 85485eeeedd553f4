// Device memory, and buffers.
#pragma once

#include <atomic>
#include <memory>

#include "device/device.h"
#include "tessera/kernel.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

struct DeviceMemory : Object {
  DeviceMemory(Device& device, const VkMemoryAllocateInfo& info);
  ~DeviceMemory() { heap_usage -= size; }

  std::unique_ptr<device::Memory> memory;
  uint64_t size;
  std::atomic<uint64_t>& heap_usage;
};

struct Buffer : Object {
  explicit Buffer(uint64_t bytes) : size(bytes) {}
  uint64_t resolve_range(uint64_t offset, uint64_t range) const {
    return range == VK_WHOLE_SIZE ? size - offset : range;
  }

  uint64_t size;
  uint64_t address = 0;
};

// Never reaches past the buffer, whatever the range says.
BufferDescriptor describe(const VkDescriptorBufferInfo& info);

void write_requirements(const Device& device, uint64_t size, VkMemoryRequirements2* requirements);
void write_bind_status(const void* chain);
VkExternalMemoryProperties external_memory_properties(VkExternalMemoryHandleTypeFlagBits type);

}  // namespace tessera::vulkan
