// Descriptor set layouts and pipeline layouts: where each descriptor lies in its set's memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tessera/image.h"
#include "tessera/kernel.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

// The element of a binding of combined image samplers.
struct CombinedDescriptor {
  ImageDescriptor image;
  SamplerDescriptor sampler;
};

// An inline uniform block is an array of bytes.
struct Binding {
  uint32_t number;
  VkDescriptorType type;
  uint32_t count;
  uint32_t offset;
  uint32_t stride;
  uint32_t first_dynamic;  // of the set's dynamic offsets
  VkDescriptorBindingFlags flags;
  std::vector<SamplerDescriptor> immutable_samplers;

  bool is_dynamic() const {
    return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
           type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
  }
  bool is_inline() const { return type == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK; }
  bool holds_buffers() const;
  bool holds_images() const;
  bool holds_samplers() const {
    return type == VK_DESCRIPTOR_TYPE_SAMPLER || type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
  }
  // Within an element.
  uint32_t sampler_offset() const { return stride - sizeof(SamplerDescriptor); }
};

// Shared, because sets and pipeline layouts outlive the handle that they were made from.
struct SetLayout {
  explicit SetLayout(const VkDescriptorSetLayoutCreateInfo& info);

  // The first binding with this number or a higher one.
  std::vector<Binding>::const_iterator bindings_from(uint32_t number) const;
  const Binding* binding(uint32_t number) const;
  // In bytes; `variable_count` applies if the last binding's count is variable.
  size_t set_size(uint32_t variable_count) const;
  void write_immutable_samplers(std::span<std::byte> set) const;

  std::vector<Binding> bindings;  // by number, and so by offset
  uint32_t dynamic_count = 0;
};

struct DescriptorSetLayout : Object {
  explicit DescriptorSetLayout(const VkDescriptorSetLayoutCreateInfo& info)
      : layout(std::make_shared<SetLayout>(info)) {}
  std::shared_ptr<const SetLayout> layout;
};

struct PipelineLayout : Object {
  explicit PipelineLayout(std::span<const VkDescriptorSetLayout> layouts);
  const Binding* binding(uint32_t set, uint32_t number) const;

  std::vector<std::shared_ptr<const SetLayout>> sets;  // may have gaps
};

}  // namespace tessera::vulkan
