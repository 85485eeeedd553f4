// Commands that copy, fill and update buffers.
#include <cstring>

#include "vulkan/command_buffer.h"
#include "vulkan/memory.h"

namespace tessera::vulkan {
namespace {

template <class Region>
void copy_regions(CommandBuffer& buffer, const Buffer& source, const Buffer& target,
                  std::span<const Region> regions) {
  for (const Region& region : regions) {
    if (region.size == 0) continue;
    buffer.record(
        device::Copy{{target.address + region.dstOffset}, {source.address + region.srcOffset}, region.size});
  }
}

}  // namespace

void cmd_copy_buffer(CommandBuffer* buffer, Buffer* source, Buffer* target, uint32_t count,
                     const VkBufferCopy* regions) {
  copy_regions(*buffer, *source, *target, std::span(regions, count));
}

void cmd_copy_buffer2(CommandBuffer* buffer, const VkCopyBufferInfo2* info) {
  copy_regions(*buffer, *from(info->srcBuffer), *from(info->dstBuffer),
               std::span(info->pRegions, info->regionCount));
}

void cmd_fill_buffer(CommandBuffer* buffer, Buffer* target, VkDeviceSize offset, VkDeviceSize range,
                     uint32_t word) {
  const uint64_t size = target->resolve_range(offset, range) / sizeof(word) * sizeof(word);
  if (size != 0) buffer->record(device::Fill{target->address + offset, size, {word}});
}

void cmd_update_buffer(CommandBuffer* buffer, Buffer* target, VkDeviceSize offset, VkDeviceSize size,
                       const void* data) {
  if (size == 0) return;
  const size_t start = buffer->add_data(size);
  std::memcpy(&buffer->list.data[start], data, size);
  buffer->record(device::Update{target->address + offset, start, size});
}

}  // namespace tessera::vulkan
