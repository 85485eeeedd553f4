#include "vulkan/image.h"

#include "util/bits.h"
#include "vulkan/device.h"
#include "vulkan/formats.h"
#include "vulkan/memory.h"

namespace tessera::vulkan {
namespace {

Swizzle resolve_swizzle(const TexelFormat& format, VkComponentSwizzle swizzle, int component) {
  if (swizzle == VK_COMPONENT_SWIZZLE_ZERO) return Swizzle::zero;
  if (swizzle == VK_COMPONENT_SWIZZLE_ONE) return Swizzle::one;
  const int channel = swizzle == VK_COMPONENT_SWIZZLE_IDENTITY ? component : swizzle - VK_COMPONENT_SWIZZLE_R;
  if (format.bits[channel] == 0) return channel == 3 ? Swizzle::one : Swizzle::zero;
  return static_cast<Swizzle>(channel);
}

void set_format(ImageDescriptor& descriptor, VkFormat format, const VkComponentMapping& mapping) {
  descriptor.format = texel_format(format);
  const VkComponentSwizzle swizzles[] = {mapping.r, mapping.g, mapping.b, mapping.a};
  for (int i = 0; i < 4; ++i) descriptor.swizzle[i] = resolve_swizzle(descriptor.format, swizzles[i], i);
}

void write_image_requirements(const Device& device, const Image& image, VkMemoryRequirements2* requirements) {
  write_requirements(device, image.size(), requirements);
  if (image.host_transfer)
    requirements->memoryRequirements.memoryTypeBits = 1U << device.physical.host_visible_heap();
}

void write_layout(const Image& image, const VkImageSubresource& subresource, VkSubresourceLayout2* layout) {
  layout->subresourceLayout = image.layout(subresource.mipLevel, subresource.arrayLayer);
  if (auto* copied = find_output<VkSubresourceHostMemcpySize>(layout->pNext))
    copied->size = layout->subresourceLayout.size;
}

}  // namespace

Image::Image(const VkImageCreateInfo& info)
    : format(texel_format(info.format)),
      type(info.imageType),
      extent(info.extent),
      levels(info.mipLevels),
      layers(info.arrayLayers),
      host_transfer((info.usage & VK_IMAGE_USAGE_HOST_TRANSFER_BIT) != 0) {}

VkExtent3D Image::level_extent(uint32_t level) const {
  return {std::max(extent.width >> level, 1U), std::max(extent.height >> level, 1U),
          std::max(extent.depth >> level, 1U)};
}

uint64_t Image::level_offset(uint32_t level) const {
  uint64_t offset = 0;
  for (uint32_t i = 0; i < level; ++i) {
    const auto [width, height, depth] = level_extent(i);
    offset += align_up(uint64_t{format.bytes} * width * height * depth, kLevelAlignment);
  }
  return offset;
}

VkSubresourceLayout Image::layout(uint32_t level, uint32_t layer) const {
  const auto [width, height, depth] = level_extent(level);
  const uint64_t row = uint64_t{format.bytes} * width;
  const uint64_t layer_pitch = level_offset(levels);
  return {layer * layer_pitch + level_offset(level), row * height * depth, row, layer_pitch, row * height};
}

ImageView::ImageView(const VkImageViewCreateInfo& info) : descriptor{} {
  const Image& image = *from(info.image);
  const VkImageSubresourceRange& range = info.subresourceRange;
  set_format(descriptor, info.format, info.components);
  // A flat view of a 3D image's slices can only be an attachment, so no kernel sees it.
  if (image.type == VK_IMAGE_TYPE_3D && info.viewType != VK_IMAGE_VIEW_TYPE_3D) return;
  const VkSubresourceLayout first = image.layout(range.baseMipLevel, range.baseArrayLayer);
  const VkExtent3D extent = image.level_extent(range.baseMipLevel);
  descriptor.address = image.address + first.offset;
  descriptor.levels = image.resolve_levels(range.baseMipLevel, range.levelCount);
  descriptor.layers = image.resolve_layers(range.baseArrayLayer, range.layerCount);
  descriptor.extent[0] = extent.width;
  descriptor.extent[1] = extent.height;
  descriptor.extent[2] = extent.depth;
  descriptor.layer_pitch = static_cast<uint32_t>(first.arrayPitch);
  const VkSubresourceLayout last =
      image.layout(range.baseMipLevel + descriptor.levels - 1, range.baseArrayLayer + descriptor.layers - 1);
  descriptor.size = static_cast<uint32_t>(last.offset + last.size - first.offset);
}

BufferView::BufferView(const VkBufferViewCreateInfo& info) : descriptor{} {
  set_format(descriptor, info.format, {});
  const BufferDescriptor range = describe({info.buffer, info.offset, info.range});
  descriptor.address = range.address;
  descriptor.extent[0] = range.size / descriptor.format.bytes;
  descriptor.size = descriptor.extent[0] * descriptor.format.bytes;
  descriptor.levels = descriptor.layers = descriptor.extent[1] = descriptor.extent[2] = 1;
}

// AddressMode's values are Vulkan's.
Sampler::Sampler(const VkSamplerCreateInfo& info)
    : descriptor{.magnifies_linearly = info.magFilter == VK_FILTER_LINEAR,
                 .minifies_linearly = info.minFilter == VK_FILTER_LINEAR,
                 .blends_levels = info.mipmapMode == VK_SAMPLER_MIPMAP_MODE_LINEAR,
                 .unnormalized = info.unnormalizedCoordinates,
                 .address_modes = {static_cast<AddressMode>(info.addressModeU),
                                   static_cast<AddressMode>(info.addressModeV),
                                   static_cast<AddressMode>(info.addressModeW)},
                 .white_border = info.borderColor >= VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE,
                 .opaque_border = info.borderColor >= VK_BORDER_COLOR_FLOAT_OPAQUE_BLACK,
                 .level_bias = info.mipLodBias,
                 .min_level = info.minLod,
                 .max_level = info.maxLod} {}

VkResult create_image(Device* device, const VkImageCreateInfo* info, const VkAllocationCallbacks* callbacks,
                      VkImage* image) {
  if (Image(*info).size() > kMaxImageSize) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return device->create<Image>(callbacks, image, *info);
}

void destroy_image(Device* device, Image* image, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, image);
}

void get_image_memory_requirements(Device* device, Image* image, VkMemoryRequirements* requirements) {
  VkMemoryRequirements2 chain{};
  write_image_requirements(*device, *image, &chain);
  *requirements = chain.memoryRequirements;
}

void get_image_memory_requirements2(Device* device, const VkImageMemoryRequirementsInfo2* info,
                                    VkMemoryRequirements2* requirements) {
  write_image_requirements(*device, *from(info->image), requirements);
}

void get_device_image_memory_requirements(Device* device, const VkDeviceImageMemoryRequirements* info,
                                          VkMemoryRequirements2* requirements) {
  write_image_requirements(*device, Image(*info->pCreateInfo), requirements);
}

void get_image_sparse_memory_requirements(Device*, Image*, uint32_t* count,
                                          VkSparseImageMemoryRequirements*) {
  *count = 0;
}

void get_image_sparse_memory_requirements2(Device*, const VkImageSparseMemoryRequirementsInfo2*,
                                           uint32_t* count, VkSparseImageMemoryRequirements2*) {
  *count = 0;
}

void get_device_image_sparse_memory_requirements(Device*, const VkDeviceImageMemoryRequirements*,
                                                 uint32_t* count, VkSparseImageMemoryRequirements2*) {
  *count = 0;
}

void get_image_subresource_layout(Device*, Image* image, const VkImageSubresource* subresource,
                                  VkSubresourceLayout* layout) {
  *layout = image->layout(subresource->mipLevel, subresource->arrayLayer);
}

void get_image_subresource_layout2(Device*, Image* image, const VkImageSubresource2* subresource,
                                   VkSubresourceLayout2* layout) {
  write_layout(*image, subresource->imageSubresource, layout);
}

void get_device_image_subresource_layout(Device*, const VkDeviceImageSubresourceInfo* info,
                                         VkSubresourceLayout2* layout) {
  write_layout(Image(*info->pCreateInfo), info->pSubresource->imageSubresource, layout);
}

VkResult bind_image_memory(Device*, Image* image, DeviceMemory* memory, VkDeviceSize offset) {
  image->address = memory->memory->address() + offset;
  image->host = memory->memory->host() ? memory->memory->host() + offset : nullptr;
  return VK_SUCCESS;
}

VkResult bind_image_memory2(Device* device, uint32_t count, const VkBindImageMemoryInfo* infos) {
  for (const VkBindImageMemoryInfo& info : std::span(infos, count)) {
    bind_image_memory(device, from(info.image), from(info.memory), info.memoryOffset);
    write_bind_status(info.pNext);
  }
  return VK_SUCCESS;
}

VkResult create_image_view(Device* device, const VkImageViewCreateInfo* info,
                           const VkAllocationCallbacks* callbacks, VkImageView* view) {
  return device->create<ImageView>(callbacks, view, *info);
}

void destroy_image_view(Device* device, ImageView* view, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, view);
}

VkResult create_buffer_view(Device* device, const VkBufferViewCreateInfo* info,
                            const VkAllocationCallbacks* callbacks, VkBufferView* view) {
  return device->create<BufferView>(callbacks, view, *info);
}

void destroy_buffer_view(Device* device, BufferView* view, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, view);
}

VkResult create_sampler(Device* device, const VkSamplerCreateInfo* info,
                        const VkAllocationCallbacks* callbacks, VkSampler* sampler) {
  return device->create<Sampler>(callbacks, sampler, *info);
}

void destroy_sampler(Device* device, Sampler* sampler, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, sampler);
}

}  // namespace tessera::vulkan
