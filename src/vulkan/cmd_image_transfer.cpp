// Image copies, by the device or the host, and clears. Images are linear, so these are pitched copies and
// fills.
#include "vulkan/command_buffer.h"
#include "vulkan/formats.h"
#include "vulkan/image.h"
#include "vulkan/memory.h"

namespace tessera::vulkan {
namespace {

using device::Copy;

// An image, as seen by whoever does the copy.
struct Placed {
  const Image& image;
  uint64_t address;
};

Placed on_device(const Image* image) { return {*image, image->address}; }
Placed on_host(VkImage image) { return {*from(image), reinterpret_cast<uintptr_t>(from(image)->host)}; }

// A 3D image's slices and an array's layers are both a Copy's slices.
Copy::Side image_side(Placed placed, const VkImageSubresourceLayers& subresource, VkOffset3D offset) {
  const Image& image = placed.image;
  const VkSubresourceLayout layout = image.layout(subresource.mipLevel, subresource.baseArrayLayer);
  const uint64_t start = layout.offset + offset.z * layout.depthPitch + offset.y * layout.rowPitch +
                         offset.x * uint64_t{image.format.bytes};
  return {placed.address + start, layout.rowPitch,
          image.type == VK_IMAGE_TYPE_3D ? layout.depthPitch : layout.arrayPitch};
}

// Merges slices and rows that are adjacent on both sides, so that a whole image is one run of bytes.
Copy make_copy(Copy::Side to, Copy::Side from, const Image& image,
               const VkImageSubresourceLayers& subresource, VkExtent3D extent) {
  const uint32_t slices = image.type == VK_IMAGE_TYPE_3D
                              ? extent.depth
                              : image.resolve_layers(subresource.baseArrayLayer, subresource.layerCount);
  Copy copy{to, from, uint64_t{extent.width} * image.format.bytes, extent.height, slices};
  if (to.slice_pitch == to.row_pitch * copy.rows && from.slice_pitch == from.row_pitch * copy.rows)
    copy.rows *= std::exchange(copy.slices, 1);
  if (copy.slices == 1 && to.row_pitch == copy.row_size && from.row_pitch == copy.row_size)
    copy.row_size *= std::exchange(copy.rows, 1);
  return copy;
}

// From memory to the image. Vulkan's several region structs name the image's side alike.
template <class Region>
Copy upload(Placed target, const Region& region, uint64_t address, uint32_t row_length, uint32_t height) {
  const uint64_t row_pitch =
      uint64_t{row_length != 0 ? row_length : region.imageExtent.width} * target.image.format.bytes;
  const Copy::Side memory{address, row_pitch, row_pitch * (height != 0 ? height : region.imageExtent.height)};
  return make_copy(image_side(target, region.imageSubresource, region.imageOffset), memory, target.image,
                   region.imageSubresource, region.imageExtent);
}

template <class Region>
Copy buffer_upload(const Buffer* buffer, const Image* image, const Region& region) {
  return upload(on_device(image), region, buffer->address + region.bufferOffset, region.bufferRowLength,
                region.bufferImageHeight);
}

template <class Region>
Copy host_upload(VkImage image, const Region& region) {
  return upload(on_host(image), region, reinterpret_cast<uintptr_t>(region.pHostPointer),
                region.memoryRowLength, region.memoryImageHeight);
}

Copy reversed(Copy copy) {
  std::swap(copy.to, copy.from);
  return copy;
}

template <class Region>
Copy between_images(Placed source, Placed target, const Region& region) {
  return make_copy(image_side(target, region.dstSubresource, region.dstOffset),
                   image_side(source, region.srcSubresource, region.srcOffset), source.image,
                   region.srcSubresource, region.extent);
}

void run_on_host(const Copy& copy) { device::copy_on_host(copy, 0, copy.size()); }

}  // namespace

void cmd_copy_buffer_to_image(CommandBuffer* buffer, Buffer* source, Image* image, VkImageLayout,
                              uint32_t count, const VkBufferImageCopy* regions) {
  for (const auto& region : std::span(regions, count)) buffer->record(buffer_upload(source, image, region));
}

void cmd_copy_buffer_to_image2(CommandBuffer* buffer, const VkCopyBufferToImageInfo2* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount)) {
    buffer->record(buffer_upload(from(info->srcBuffer), from(info->dstImage), region));
  }
}

void cmd_copy_image_to_buffer(CommandBuffer* buffer, Image* image, VkImageLayout, Buffer* target,
                              uint32_t count, const VkBufferImageCopy* regions) {
  for (const auto& region : std::span(regions, count))
    buffer->record(reversed(buffer_upload(target, image, region)));
}

void cmd_copy_image_to_buffer2(CommandBuffer* buffer, const VkCopyImageToBufferInfo2* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount)) {
    buffer->record(reversed(buffer_upload(from(info->dstBuffer), from(info->srcImage), region)));
  }
}

void cmd_copy_image(CommandBuffer* buffer, Image* source, VkImageLayout, Image* target, VkImageLayout,
                    uint32_t count, const VkImageCopy* regions) {
  for (const auto& region : std::span(regions, count))
    buffer->record(between_images(on_device(source), on_device(target), region));
}

void cmd_copy_image2(CommandBuffer* buffer, const VkCopyImageInfo2* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount)) {
    buffer->record(between_images(on_device(from(info->srcImage)), on_device(from(info->dstImage)), region));
  }
}

VkResult copy_memory_to_image(Device*, const VkCopyMemoryToImageInfo* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount))
    run_on_host(host_upload(info->dstImage, region));
  return VK_SUCCESS;
}

VkResult copy_image_to_memory(Device*, const VkCopyImageToMemoryInfo* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount))
    run_on_host(reversed(host_upload(info->srcImage, region)));
  return VK_SUCCESS;
}

VkResult copy_image_to_image(Device*, const VkCopyImageToImageInfo* info) {
  for (const auto& region : std::span(info->pRegions, info->regionCount)) {
    run_on_host(between_images(on_host(info->srcImage), on_host(info->dstImage), region));
  }
  return VK_SUCCESS;
}

void cmd_clear_color_image(CommandBuffer* buffer, Image* image, VkImageLayout, const VkClearColorValue* color,
                           uint32_t count, const VkImageSubresourceRange* ranges) {
  const std::array<uint32_t, 4> pattern = pack_texels(image->format, *color);
  const uint32_t words = std::max(image->format.bytes / 4, 1U);
  const uint64_t layer_pitch = image->level_offset(image->levels);
  for (const VkImageSubresourceRange& range : std::span(ranges, count)) {
    const uint64_t start = image->level_offset(range.baseMipLevel);
    uint64_t size = image->level_offset(range.baseMipLevel +
                                        image->resolve_levels(range.baseMipLevel, range.levelCount)) -
                    start;
    uint32_t runs = image->resolve_layers(range.baseArrayLayer, range.layerCount);
    if (size == layer_pitch) size *= std::exchange(runs, 1);
    for (uint32_t run = 0; run < runs; ++run) {
      buffer->record(device::Fill{image->address + (range.baseArrayLayer + run) * layer_pitch + start, size,
                                  pattern, words});
    }
  }
}

}  // namespace tessera::vulkan
