// Buffers, images and samplers, each with its own memory, and their descriptors.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <span>
#include <vector>

#include "tools/client/device.h"

namespace tessera::client {

// What one binding holds.
struct Descriptor {
  VkDescriptorType type;
  VkDescriptorBufferInfo buffer{};
  VkDescriptorImageInfo image{};
  VkBufferView texels{};
};

enum class Placement : uint8_t { device, host };

// Usable for everything that compute work does with a buffer.
class Buffer {
 public:
  Buffer(const Device& device, size_t size, Placement placement = Placement::device);
  Buffer(const Device& device, std::span<const std::byte> contents, Placement placement = Placement::device);

  VkBuffer handle() const { return handle_.get(); }
  size_t size() const { return size_; }
  VkDeviceAddress address() const;
  Descriptor storage() const { return {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {handle(), 0, size_}}; }
  Descriptor uniform() const { return {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, {handle(), 0, size_}}; }

  // Both copy through a staging buffer where the memory is not host-visible.
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes) const;

  template <class T>
  std::vector<T> read() const {
    std::vector<T> values(size_ / sizeof(T));
    read(std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  const Device* device_;
  size_t size_;
  Owned<VkDeviceMemory, vkFreeMemory> memory_;
  Owned<VkBuffer, vkDestroyBuffer> handle_;
  std::byte* mapped_ = nullptr;
};

struct ImageInfo {
  VkFormat format;
  VkExtent3D extent;
  VkImageViewType type = VK_IMAGE_VIEW_TYPE_2D;
  uint32_t layers = 1;
  uint32_t levels = 1;
  VkImageUsageFlags usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
};

// Always in the general layout. Throws NotSupported where the device lacks such an image.
class Image {
 public:
  Image(const Device& device, const ImageInfo& info);

  VkImage handle() const { return handle_.get(); }
  Descriptor storage() const { return describe(VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_NULL_HANDLE); }
  Descriptor sampled() const { return describe(VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, VK_NULL_HANDLE); }
  Descriptor sampled(VkSampler with) const {
    return describe(VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, with);
  }

  // Tightly packed texels of every layer of one level.
  void write(std::span<const std::byte> texels, uint32_t level = 0) const;
  void read(std::span<std::byte> texels, uint32_t level = 0) const;

 private:
  Descriptor describe(VkDescriptorType type, VkSampler sampler) const;
  VkBufferImageCopy whole_level(uint32_t level) const;

  const Device* device_;
  ImageInfo info_;
  Owned<VkDeviceMemory, vkFreeMemory> memory_;
  Owned<VkImage, vkDestroyImage> handle_;
  Owned<VkImageView, vkDestroyImageView> view_;
};

using Sampler = Owned<VkSampler, vkDestroySampler>;

Sampler create_sampler(const Device& device, VkSamplerCreateInfo info);

}  // namespace tessera::client
