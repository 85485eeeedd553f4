// Allocates memory for buffers and images, and moves their contents to and from the host.
#include "tools/client/resources.h"

#include <algorithm>
#include <cstring>

namespace tessera::client {
namespace {

constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kMappableCached = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Vulkan orders memory types so that the first match is the fastest.
uint32_t choose_memory_type(const Device& device, uint32_t allowed, Placement placement) {
  const VkPhysicalDeviceMemoryProperties& memory = device.capabilities().memory;
  const VkMemoryPropertyFlags best = placement == Placement::device
                                         ? VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT}
                                         : kMappableCached;
  for (const VkMemoryPropertyFlags wanted : {best, kMappable}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  throw NotSupported("the device has no suitable memory type");
}

Owned<VkDeviceMemory, vkFreeMemory> allocate(const Device& device, VkDeviceSize size, uint32_t type) {
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, size, type};
  return {device.handle(), vkAllocateMemory, info, "vkAllocateMemory"};
}

void copy(const Device& device, const Buffer& from, const Buffer& to, size_t size) {
  const VkBufferCopy region{.size = size};
  device.execute(
      [&](VkCommandBuffer commands) { vkCmdCopyBuffer(commands, from.handle(), to.handle(), 1, &region); });
}

VkImageCreateInfo image_create_info(const ImageInfo& info) {
  const bool line = info.type == VK_IMAGE_VIEW_TYPE_1D || info.type == VK_IMAGE_VIEW_TYPE_1D_ARRAY;
  const bool cube = info.type == VK_IMAGE_VIEW_TYPE_CUBE || info.type == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
  const VkImageType flat_type = line ? VK_IMAGE_TYPE_1D : VK_IMAGE_TYPE_2D;
  return {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
          .flags = cube ? VkImageCreateFlags{VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT} : 0,
          .imageType = info.type == VK_IMAGE_VIEW_TYPE_3D ? VK_IMAGE_TYPE_3D : flat_type,
          .format = info.format,
          .extent = info.extent,
          .mipLevels = info.levels,
          .arrayLayers = info.layers,
          .samples = VK_SAMPLE_COUNT_1_BIT,
          .usage = info.usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
}

}  // namespace

Buffer::Buffer(const Device& device, size_t size, Placement placement) : device_(&device), size_(size) {
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = size,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
               VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  handle_ = {device.handle(), vkCreateBuffer, info, "vkCreateBuffer"};
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device.handle(), handle(), &needs);
  const uint32_t type = choose_memory_type(device, needs.memoryTypeBits, placement);
  memory_ = allocate(device, needs.size, type);
  check(vkBindBufferMemory(device.handle(), handle(), memory_.get(), 0), "vkBindBufferMemory");

  if ((device.capabilities().memory.memoryTypes[type].propertyFlags & kMappable) == kMappable) {
    void* mapped = nullptr;
    check(vkMapMemory(device.handle(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
    mapped_ = static_cast<std::byte*>(mapped);
  }
}

Buffer::Buffer(const Device& device, std::span<const std::byte> contents, Placement placement)
    : Buffer(device, contents.size(), placement) {
  write(contents);
}

VkDeviceAddress Buffer::address() const {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = handle()};
  return vkGetBufferDeviceAddress(device_->handle(), &info);
}

void Buffer::write(std::span<const std::byte> bytes) const {
  if (mapped_) {
    std::memcpy(mapped_, bytes.data(), bytes.size());
  } else {
    copy(*device_, Buffer(*device_, bytes, Placement::host), *this, bytes.size());
  }
}

void Buffer::read(std::span<std::byte> bytes) const {
  if (mapped_) {
    std::memcpy(bytes.data(), mapped_, bytes.size());
    return;
  }
  const Buffer staging(*device_, bytes.size(), Placement::host);
  copy(*device_, *this, staging, bytes.size());
  staging.read(bytes);
}

Image::Image(const Device& device, const ImageInfo& info) : device_(&device), info_(info) {
  const VkImageCreateInfo create = image_create_info(info);
  VkImageFormatProperties limits;
  if (vkGetPhysicalDeviceImageFormatProperties(device.physical(), create.format, create.imageType,
                                               create.tiling, create.usage, create.flags,
                                               &limits) != VK_SUCCESS) {
    throw NotSupported("the device lacks this kind of image");
  }
  handle_ = {device.handle(), vkCreateImage, create, "vkCreateImage"};
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(device.handle(), handle(), &needs);
  memory_ = allocate(device, needs.size, choose_memory_type(device, needs.memoryTypeBits, Placement::device));
  check(vkBindImageMemory(device.handle(), handle(), memory_.get(), 0), "vkBindImageMemory");

  const VkImageSubresourceRange everything{VK_IMAGE_ASPECT_COLOR_BIT, 0, info.levels, 0, info.layers};
  const VkImageViewCreateInfo view{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                   .image = handle(),
                                   .viewType = info.type,
                                   .format = info.format,
                                   .subresourceRange = everything};
  view_ = {device.handle(), vkCreateImageView, view, "vkCreateImageView"};

  const VkImageMemoryBarrier transition{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                        .image = handle(),
                                        .subresourceRange = everything};
  device.execute([&](VkCommandBuffer commands) {
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0,
                         0, nullptr, 0, nullptr, 1, &transition);
  });
}

Descriptor Image::describe(VkDescriptorType type, VkSampler sampler) const {
  return {.type = type, .image = {sampler, view_.get(), VK_IMAGE_LAYOUT_GENERAL}};
}

VkBufferImageCopy Image::whole_level(uint32_t level) const {
  const auto shrink = [&](uint32_t size) { return std::max(size >> level, 1u); };
  return {
      .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, info_.layers},
      .imageExtent = {shrink(info_.extent.width), shrink(info_.extent.height), shrink(info_.extent.depth)}};
}

void Image::write(std::span<const std::byte> texels, uint32_t level) const {
  const Buffer staging(*device_, texels, Placement::host);
  const VkBufferImageCopy region = whole_level(level);
  device_->execute([&](VkCommandBuffer commands) {
    vkCmdCopyBufferToImage(commands, staging.handle(), handle(), VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  });
}

void Image::read(std::span<std::byte> texels, uint32_t level) const {
  const Buffer staging(*device_, texels.size(), Placement::host);
  const VkBufferImageCopy region = whole_level(level);
  device_->execute([&](VkCommandBuffer commands) {
    vkCmdCopyImageToBuffer(commands, handle(), VK_IMAGE_LAYOUT_GENERAL, staging.handle(), 1, &region);
  });
  staging.read(texels);
}

Sampler create_sampler(const Device& device, VkSamplerCreateInfo info) {
  info.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO;
  return {device.handle(), vkCreateSampler, info, "vkCreateSampler"};
}

}  // namespace tessera::client
