// Images, their views, buffer views and samplers. tessera/image.h gives the layout in memory.
#pragma once

#include <cstdint>

#include "tessera/image.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

struct Image : Object {
  explicit Image(const VkImageCreateInfo& info);

  VkExtent3D level_extent(uint32_t level) const;
  // Within a layer. The level after the last gives the layers' pitch.
  uint64_t level_offset(uint32_t level) const;
  VkSubresourceLayout layout(uint32_t level, uint32_t layer) const;
  uint64_t size() const { return level_offset(levels) * layers; }

  uint32_t resolve_levels(uint32_t first, uint32_t count) const { return std::min(count, levels - first); }
  uint32_t resolve_layers(uint32_t first, uint32_t count) const { return std::min(count, layers - first); }

  TexelFormat format;
  VkImageType type;
  VkExtent3D extent;
  uint32_t levels;
  uint32_t layers;
  bool host_transfer;

  uint64_t address = 0;
  std::byte* host = nullptr;
};

struct ImageView : Object {
  explicit ImageView(const VkImageViewCreateInfo& info);
  ImageDescriptor descriptor;
};

struct BufferView : Object {
  explicit BufferView(const VkBufferViewCreateInfo& info);
  ImageDescriptor descriptor;
};

struct Sampler : Object {
  explicit Sampler(const VkSamplerCreateInfo& info);
  SamplerDescriptor descriptor;
};

}  // namespace tessera::vulkan
