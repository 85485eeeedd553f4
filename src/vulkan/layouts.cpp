#include "vulkan/layouts.h"

#include <cstring>

#include "util/bits.h"
#include "util/text.h"
#include "vulkan/boundary.h"
#include "vulkan/device.h"
#include "vulkan/image.h"

namespace tessera::vulkan {
namespace {

uint32_t element_size(const Binding& binding) {
  if (binding.is_inline()) return 1;
  if (binding.holds_buffers()) return sizeof(BufferDescriptor);
  return (binding.holds_images() ? sizeof(ImageDescriptor) : 0) +
         (binding.holds_samplers() ? sizeof(SamplerDescriptor) : 0);
}

VkDescriptorBindingFlags binding_flags(const VkDescriptorSetLayoutCreateInfo& info, uint32_t index) {
  const auto* flags = find<VkDescriptorSetLayoutBindingFlagsCreateInfo>(info.pNext);
  return flags && index < flags->bindingCount ? flags->pBindingFlags[index] : 0;
}

bool has_variable_count(VkDescriptorBindingFlags flags) {
  return (flags & VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT) != 0;
}

// Several times what we advertise, which leaves room for each type's own limit; offsets still fit 32 bits.
constexpr uint64_t kSetCapacity = uint64_t{16} * kMaxDescriptorsPerSet;

uint64_t total_count(const VkDescriptorSetLayoutCreateInfo& info) {
  uint64_t total = 0;
  for (uint32_t i = 0; i < info.bindingCount; ++i) total += info.pBindings[i].descriptorCount;
  return total;
}

}  // namespace

bool Binding::holds_buffers() const {
  return is_dynamic() || type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER ||
         type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

bool Binding::holds_images() const {
  return !holds_buffers() && !is_inline() && type != VK_DESCRIPTOR_TYPE_SAMPLER;
}

SetLayout::SetLayout(const VkDescriptorSetLayoutCreateInfo& info) {
  if (total_count(info) > kSetCapacity) {
    throw Error(VK_ERROR_OUT_OF_DEVICE_MEMORY,
                concat("a set layout has more than ", kSetCapacity, " descriptors"));
  }
  for (uint32_t i = 0; i < info.bindingCount; ++i) {
    const VkDescriptorSetLayoutBinding& given = info.pBindings[i];
    Binding& binding = bindings.emplace_back(Binding{.number = given.binding,
                                                     .type = given.descriptorType,
                                                     .count = given.descriptorCount,
                                                     .flags = binding_flags(info, i)});
    if (!binding.holds_samplers() || !given.pImmutableSamplers) continue;
    for (VkSampler sampler : std::span(given.pImmutableSamplers, binding.count)) {
      binding.immutable_samplers.push_back(from(sampler)->descriptor);
    }
  }
  std::ranges::sort(bindings, {}, &Binding::number);
  uint32_t offset = 0;
  for (Binding& binding : bindings) {
    binding.offset = offset;
    binding.stride = element_size(binding);
    binding.first_dynamic = dynamic_count;
    offset = align_up(offset + binding.count * binding.stride, 16);
    if (binding.is_dynamic()) dynamic_count += binding.count;
  }
}

std::vector<Binding>::const_iterator SetLayout::bindings_from(uint32_t number) const {
  if (number < bindings.size() && bindings[number].number == number) return bindings.begin() + number;
  return std::ranges::lower_bound(bindings, number, {}, &Binding::number);
}

const Binding* SetLayout::binding(uint32_t number) const {
  const auto found = bindings_from(number);
  return found != bindings.end() && found->number == number ? &*found : nullptr;
}

size_t SetLayout::set_size(uint32_t variable_count) const {
  if (bindings.empty()) return 0;
  const Binding& last = bindings.back();
  return last.offset +
         size_t{has_variable_count(last.flags) ? std::min(variable_count, last.count) : last.count} *
             last.stride;
}

void SetLayout::write_immutable_samplers(std::span<std::byte> set) const {
  for (const Binding& binding : bindings) {
    size_t offset = binding.offset + binding.sampler_offset();
    for (const SamplerDescriptor& sampler : binding.immutable_samplers) {
      if (offset < set.size()) std::memcpy(&set[offset], &sampler, sizeof(sampler));
      offset += binding.stride;
    }
  }
}

PipelineLayout::PipelineLayout(std::span<const VkDescriptorSetLayout> layouts) {
  if (layouts.size() > kMaxDescriptorSets)
    throw Error(VK_ERROR_UNKNOWN, "a layout has more sets than maxBoundDescriptorSets");
  for (VkDescriptorSetLayout layout : layouts) sets.push_back(layout ? from(layout)->layout : nullptr);
}

const Binding* PipelineLayout::binding(uint32_t set, uint32_t number) const {
  return set < sets.size() && sets[set] ? sets[set]->binding(number) : nullptr;
}

VkResult create_descriptor_set_layout(Device* device, const VkDescriptorSetLayoutCreateInfo* info,
                                      const VkAllocationCallbacks* callbacks, VkDescriptorSetLayout* layout) {
  return device->create<DescriptorSetLayout>(callbacks, layout, *info);
}

void destroy_descriptor_set_layout(Device* device, DescriptorSetLayout* layout,
                                   const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, layout);
}

void get_descriptor_set_layout_support(Device*, const VkDescriptorSetLayoutCreateInfo* info,
                                       VkDescriptorSetLayoutSupport* support) {
  const uint64_t total = total_count(*info);
  support->supported = total <= kSetCapacity;
  auto* variable = find_output<VkDescriptorSetVariableDescriptorCountLayoutSupport>(support->pNext);
  if (!variable) return;
  variable->maxVariableDescriptorCount = 0;
  for (uint32_t i = 0; i < info->bindingCount && support->supported; ++i) {
    if (!has_variable_count(binding_flags(*info, i))) continue;
    const VkDescriptorSetLayoutBinding& binding = info->pBindings[i];
    variable->maxVariableDescriptorCount =
        binding.descriptorType == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK
            ? kMaxInlineUniformBlockSize
            : static_cast<uint32_t>(kSetCapacity - total + binding.descriptorCount);
  }
}

VkResult create_pipeline_layout(Device* device, const VkPipelineLayoutCreateInfo* info,
                                const VkAllocationCallbacks* callbacks, VkPipelineLayout* layout) {
  return device->create<PipelineLayout>(callbacks, layout,
                                        std::span(info->pSetLayouts, info->setLayoutCount));
}

void destroy_pipeline_layout(Device* device, PipelineLayout* layout, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, layout);
}

}  // namespace tessera::vulkan
