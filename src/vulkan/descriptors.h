// Descriptor sets and their updates. A set is memory that holds the descriptors as kernels read them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "vulkan/host_heap.h"
#include "vulkan/layouts.h"

namespace tessera::vulkan {

// A descriptor set's memory, or that of pushed descriptors.
struct SetContents {
  const SetLayout& layout;
  std::span<std::byte> bytes;
};

struct DescriptorSet : Object {
  DescriptorSet(HostHeap& pool_heap, std::shared_ptr<const SetLayout> set_layout, uint32_t variable_count);
  ~DescriptorSet() { heap.free(block); }
  SetContents contents() const { return {*layout, {block.host, block.size}}; }

  HostHeap& heap;
  std::shared_ptr<const SetLayout> layout;
  HostBlock block;
  size_t index_in_pool = 0;
};

struct DescriptorUpdateTemplate : Object {
  explicit DescriptorUpdateTemplate(const VkDescriptorUpdateTemplateCreateInfo& info);
  void apply(SetContents set, const void* data) const;

  std::vector<VkDescriptorUpdateTemplateEntry> entries;
};

void write_descriptors(SetContents set, const VkWriteDescriptorSet& write);

}  // namespace tessera::vulkan
