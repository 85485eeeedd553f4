#include "vulkan/descriptors.h"

#include <cstring>

#include "vulkan/device.h"
#include "vulkan/image.h"
#include "vulkan/memory.h"

namespace tessera::vulkan {
namespace {

// Walks a set's elements as updates do: past a binding's end, on into the next.
class ElementCursor {
 public:
  ElementCursor(SetContents set, uint32_t binding, uint32_t element)
      : set_(set), binding_(set.layout.bindings_from(binding)), element_(element) {}

  // Null past the set's end.
  std::byte* next() {
    const auto end = set_.layout.bindings.end();
    for (; binding_ != end && element_ >= binding_->count; ++binding_) element_ -= binding_->count;
    if (binding_ == end) return nullptr;
    const size_t offset = binding_->offset + size_t{element_++} * binding_->stride;
    return offset < set_.bytes.size() ? &set_.bytes[offset] : nullptr;
  }

  // Of the element that next() gave.
  const Binding& binding() const { return *binding_; }

 private:
  SetContents set_;
  std::vector<Binding>::const_iterator binding_;
  uint32_t element_;
};

template <class T>
T read(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof(value));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <class T>
void store(std::byte* element, const T& descriptor) {
  std::memcpy(element, &descriptor, sizeof(descriptor));
}

template <class View>
ImageDescriptor describe_view(const View* view) {
  return view ? view->descriptor : ImageDescriptor{};
}

bool is_texel_buffer(VkDescriptorType type) {
  return type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER || type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
}

void write_element(const Binding& binding, std::byte* element, const std::byte* source) {
  if (binding.is_inline()) return store(element, *source);
  if (binding.holds_buffers()) return store(element, describe(read<VkDescriptorBufferInfo>(source)));
  if (is_texel_buffer(binding.type)) return store(element, describe_view(from(read<VkBufferView>(source))));
  // Only the members that the type uses need be readable.
  if (binding.holds_images()) {
    store(element,
          describe_view(from(read<VkImageView>(source + offsetof(VkDescriptorImageInfo, imageView)))));
  }
  if (binding.holds_samplers() && binding.immutable_samplers.empty()) {
    const Sampler* sampler = from(read<VkSampler>(source + offsetof(VkDescriptorImageInfo, sampler)));
    store(element + binding.sampler_offset(), sampler ? sampler->descriptor : SamplerDescriptor{});
  }
}

void write_elements(ElementCursor cursor, uint32_t count, const void* data, size_t stride) {
  for (uint32_t i = 0; i < count; ++i) {
    std::byte* element = cursor.next();
    if (!element) return;
    write_element(cursor.binding(), element, static_cast<const std::byte*>(data) + i * stride);
  }
}

void copy_descriptors(const VkCopyDescriptorSet& copy) {
  ElementCursor sources(from(copy.srcSet)->contents(), copy.srcBinding, copy.srcArrayElement);
  ElementCursor targets(from(copy.dstSet)->contents(), copy.dstBinding, copy.dstArrayElement);
  for (uint32_t i = 0; i < copy.descriptorCount; ++i) {
    const std::byte* source = sources.next();
    std::byte* target = targets.next();
    if (!source || !target) return;
    const Binding& binding = targets.binding();
    std::memmove(target, source,
                 binding.immutable_samplers.empty() ? binding.stride : binding.sampler_offset());
  }
}

}  // namespace

// A pool grows as needed, so only its number of sets is a limit.
struct DescriptorPool : Object {
  DescriptorPool(Device& device, const Allocator& allocator, uint32_t most)
      : heap(device.make_host_heap()), sets(allocator), max_sets(most) {}

  HostHeap heap;
  Children<DescriptorSet> sets;
  uint32_t max_sets;
};

DescriptorSet::DescriptorSet(HostHeap& pool_heap, std::shared_ptr<const SetLayout> set_layout,
                             uint32_t variable_count)
    : heap(pool_heap), layout(std::move(set_layout)), block(heap.allocate(layout->set_size(variable_count))) {
  layout->write_immutable_samplers(contents().bytes);
}

DescriptorUpdateTemplate::DescriptorUpdateTemplate(const VkDescriptorUpdateTemplateCreateInfo& info)
    : entries(info.pDescriptorUpdateEntries,
              info.pDescriptorUpdateEntries + info.descriptorUpdateEntryCount) {}

void DescriptorUpdateTemplate::apply(SetContents set, const void* data) const {
  for (const VkDescriptorUpdateTemplateEntry& entry : entries) {
    write_elements({set, entry.dstBinding, entry.dstArrayElement}, entry.descriptorCount,
                   static_cast<const std::byte*>(data) + entry.offset,
                   entry.descriptorType == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK ? 1 : entry.stride);
  }
}

void write_descriptors(SetContents set, const VkWriteDescriptorSet& write) {
  const ElementCursor cursor(set, write.dstBinding, write.dstArrayElement);
  const Binding kind{.type = write.descriptorType};
  auto write_from = [&](const auto* array) {
    write_elements(cursor, write.descriptorCount, array,
                   sizeof(*array));  // NOLINT(bugprone-sizeof-expression)
  };
  if (kind.holds_buffers()) return write_from(write.pBufferInfo);
  if (is_texel_buffer(kind.type)) return write_from(write.pTexelBufferView);
  if (!kind.is_inline()) return write_from(write.pImageInfo);
  write_from(static_cast<const std::byte*>(find<VkWriteDescriptorSetInlineUniformBlock>(write.pNext)->pData));
}

VkResult create_descriptor_pool(Device* device, const VkDescriptorPoolCreateInfo* info,
                                const VkAllocationCallbacks* callbacks, VkDescriptorPool* pool) {
  return device->create<DescriptorPool>(callbacks, pool, *device, device->allocator.overridden_by(callbacks),
                                        info->maxSets);
}

void destroy_descriptor_pool(Device* device, DescriptorPool* pool, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, pool);
}

VkResult reset_descriptor_pool(Device*, DescriptorPool* pool, VkDescriptorPoolResetFlags) {
  pool->sets.clear();
  pool->heap.reset();
  return VK_SUCCESS;
}

VkResult allocate_descriptor_sets(Device*, const VkDescriptorSetAllocateInfo* info, VkDescriptorSet* sets) {
  DescriptorPool& pool = *from(info->descriptorPool);
  if (pool.sets.all().size() + info->descriptorSetCount > pool.max_sets) {
    std::fill_n(sets, info->descriptorSetCount, nullptr);
    return VK_ERROR_OUT_OF_POOL_MEMORY;
  }
  const auto* variable = find<VkDescriptorSetVariableDescriptorCountAllocateInfo>(info->pNext);
  pool.sets.add_all(std::span(sets, info->descriptorSetCount), [&](size_t i) {
    const uint32_t variable_count =
        variable && i < variable->descriptorSetCount ? variable->pDescriptorCounts[i] : 0;
    return pool.sets.add(pool.heap, from(info->pSetLayouts[i])->layout, variable_count);
  });
  return VK_SUCCESS;
}

VkResult free_descriptor_sets(Device*, DescriptorPool* pool, uint32_t count, const VkDescriptorSet* sets) {
  for (VkDescriptorSet set : std::span(sets, count)) pool->sets.remove(from(set));
  return VK_SUCCESS;
}

void update_descriptor_sets(Device*, uint32_t write_count, const VkWriteDescriptorSet* writes,
                            uint32_t copy_count, const VkCopyDescriptorSet* copies) {
  for (const VkWriteDescriptorSet& write : std::span(writes, write_count))
    write_descriptors(from(write.dstSet)->contents(), write);
  for (const VkCopyDescriptorSet& copy : std::span(copies, copy_count)) copy_descriptors(copy);
}

VkResult create_descriptor_update_template(Device* device, const VkDescriptorUpdateTemplateCreateInfo* info,
                                           const VkAllocationCallbacks* callbacks,
                                           VkDescriptorUpdateTemplate* result) {
  return device->create<DescriptorUpdateTemplate>(callbacks, result, *info);
}

void destroy_descriptor_update_template(Device* device, DescriptorUpdateTemplate* update_template,
                                        const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, update_template);
}

void update_descriptor_set_with_template(Device*, DescriptorSet* set,
                                         DescriptorUpdateTemplate* update_template, const void* data) {
  update_template->apply(set->contents(), data);
}

}  // namespace tessera::vulkan
