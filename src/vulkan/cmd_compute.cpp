// Commands that bind compute state and dispatch.

#include "vulkan/boundary.h"
#include "vulkan/command_buffer.h"
#include "vulkan/memory.h"
#include "vulkan/shader.h"

namespace tessera::vulkan {

void cmd_bind_pipeline(CommandBuffer* buffer, VkPipelineBindPoint, Pipeline* pipeline) {
  buffer->shader = pipeline ? &pipeline->shader : nullptr;
}

void cmd_bind_shaders(CommandBuffer* buffer, uint32_t count, const VkShaderStageFlagBits* stages,
                      const VkShaderEXT* shaders) {
  for (uint32_t i = 0; i < count; ++i) {
    if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT)
      buffer->shader = shaders && shaders[i] ? &from(shaders[i])->shader : nullptr;
  }
}

void cmd_bind_descriptor_sets(CommandBuffer* buffer, VkPipelineBindPoint point, PipelineLayout*,
                              uint32_t first, uint32_t count, const VkDescriptorSet* sets,
                              uint32_t offset_count, const uint32_t* offsets) {
  if (point != VK_PIPELINE_BIND_POINT_COMPUTE) return;
  for (uint32_t i = 0; i < count; ++i) {
    const DescriptorSet* set = from(sets[i]);
    BoundSet& bound = buffer->bound.sets.at(first + i);
    const uint32_t taken = set ? std::min(set->layout->dynamic_count, offset_count) : 0;
    bound.block = set ? set->block : HostBlock{};
    bound.dynamic_offsets.assign(offsets, offsets + taken);
    offsets += taken;
    offset_count -= taken;
  }
}

void cmd_bind_descriptor_sets2(CommandBuffer* buffer, const VkBindDescriptorSetsInfo* info) {
  if (!(info->stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)) return;
  cmd_bind_descriptor_sets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, from(info->layout), info->firstSet,
                           info->descriptorSetCount, info->pDescriptorSets, info->dynamicOffsetCount,
                           info->pDynamicOffsets);
}

void cmd_push_descriptor_set(CommandBuffer* buffer, VkPipelineBindPoint point, PipelineLayout* layout,
                             uint32_t set, uint32_t count, const VkWriteDescriptorSet* writes) {
  if (point != VK_PIPELINE_BIND_POINT_COMPUTE) return;
  const SetContents contents = buffer->pushed_set(*layout, set);
  for (const VkWriteDescriptorSet& write : std::span(writes, count)) write_descriptors(contents, write);
}

void cmd_push_descriptor_set2(CommandBuffer* buffer, const VkPushDescriptorSetInfo* info) {
  if (!(info->stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)) return;
  cmd_push_descriptor_set(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, from(info->layout), info->set,
                          info->descriptorWriteCount, info->pDescriptorWrites);
}

void cmd_push_descriptor_set_with_template(CommandBuffer* buffer, DescriptorUpdateTemplate* update_template,
                                           PipelineLayout* layout, uint32_t set, const void* data) {
  update_template->apply(buffer->pushed_set(*layout, set), data);
}

void cmd_push_descriptor_set_with_template2(CommandBuffer* buffer,
                                            const VkPushDescriptorSetWithTemplateInfo* info) {
  cmd_push_descriptor_set_with_template(buffer, from(info->descriptorUpdateTemplate), from(info->layout),
                                        info->set, info->pData);
}

void cmd_push_constants(CommandBuffer* buffer, PipelineLayout*, VkShaderStageFlags stages, uint32_t offset,
                        uint32_t size, const void* values) {
  if (uint64_t{offset} + size > kMaxPushConstantsSize)
    throw Error(VK_ERROR_UNKNOWN, "push constants reach past maxPushConstantsSize");
  if (stages & VK_SHADER_STAGE_COMPUTE_BIT)
    std::copy_n(static_cast<const std::byte*>(values), size, buffer->bound.push_constants.begin() + offset);
}

void cmd_push_constants2(CommandBuffer* buffer, const VkPushConstantsInfo* info) {
  cmd_push_constants(buffer, from(info->layout), info->stageFlags, info->offset, info->size, info->pValues);
}

void cmd_dispatch_base(CommandBuffer* buffer, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
                       uint32_t y, uint32_t z) {
  if (x == 0 || y == 0 || z == 0) return;
  buffer->bound.group_base = {base_x, base_y, base_z};
  buffer->bound.group_count = {x, y, z};
  const size_t arguments = buffer->record_arguments();
  buffer->record(device::Dispatch{&buffer->shader->program(), arguments, {x, y, z}});
}

void cmd_dispatch(CommandBuffer* buffer, uint32_t x, uint32_t y, uint32_t z) {
  cmd_dispatch_base(buffer, 0, 0, 0, x, y, z);
}

void cmd_dispatch_indirect(CommandBuffer* buffer, Buffer* counts, VkDeviceSize offset) {
  buffer->bound.group_base = {};
  const size_t arguments = buffer->record_arguments();
  buffer->record(device::IndirectDispatch{&buffer->shader->program(), arguments, counts->address + offset});
}

}  // namespace tessera::vulkan
