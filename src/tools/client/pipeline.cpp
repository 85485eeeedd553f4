// Creates a pipeline, its layout and its descriptor set.
#include "tools/client/pipeline.h"

#include <chrono>

#include "util/spirv_capabilities.h"
#include "util/text.h"

namespace tessera::client {

Pipeline::Pipeline(const Device& device, const PipelineInfo& info) {
  const auto has = [&](std::string_view name) { return device.capabilities().has(name); };
  if (const auto missing = missing_capability(info.spirv, has)) {
    throw NotSupported(concat("the device lacks the capability ", *missing));
  }
  if (info.subgroup_size && !device.capabilities().has_subgroup_size(info.subgroup_size)) {
    throw NotSupported(concat("the device lacks subgroups of ", info.subgroup_size));
  }
  create_layouts(device.handle(), info.descriptors);
  if (!info.descriptors.empty()) create_set(device.handle(), info.descriptors);

  const auto start = std::chrono::steady_clock::now();
  create_pipeline(device.handle(), info);
  creation_seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Pipeline::create_layouts(VkDevice device, std::span<const Descriptor> descriptors) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < descriptors.size(); ++i) {
    bindings.push_back({i, descriptors[i].type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = static_cast<uint32_t>(bindings.size()),
                                            .pBindings = bindings.data()};
  set_layout_ = {device, vkCreateDescriptorSetLayout, set, "vkCreateDescriptorSetLayout"};

  VkDescriptorSetLayout set_layout = set_layout_.get();
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set_layout,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &constants};
  layout_ = {device, vkCreatePipelineLayout, layout, "vkCreatePipelineLayout"};
}

void Pipeline::create_set(VkDevice device, std::span<const Descriptor> descriptors) {
  std::vector<VkDescriptorPoolSize> sizes;
  for (const Descriptor& descriptor : descriptors) sizes.push_back({descriptor.type, 1});
  const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = 1,
                                        .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                        .pPoolSizes = sizes.data()};
  pool_ = {device, vkCreateDescriptorPool, pool, "vkCreateDescriptorPool"};

  VkDescriptorSetLayout set_layout = set_layout_.get();
  const VkDescriptorSetAllocateInfo allocate{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             .descriptorPool = pool_.get(),
                                             .descriptorSetCount = 1,
                                             .pSetLayouts = &set_layout};
  check(vkAllocateDescriptorSets(device, &allocate, &set_), "vkAllocateDescriptorSets");

  for (uint32_t i = 0; i < descriptors.size(); ++i) {
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set_,
                                     .dstBinding = i,
                                     .descriptorCount = 1,
                                     .descriptorType = descriptors[i].type,
                                     .pImageInfo = &descriptors[i].image,
                                     .pBufferInfo = &descriptors[i].buffer,
                                     .pTexelBufferView = &descriptors[i].texels};
    vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
  }
}

void Pipeline::create_pipeline(VkDevice device, const PipelineInfo& info) {
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = info.spirv.size_bytes(),
                                      .pCode = info.spirv.data()};
  const Owned<VkShaderModule, vkDestroyShaderModule> module(device, vkCreateShaderModule, code,
                                                            "vkCreateShaderModule");
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t id = 0; id < info.specializations.size(); ++id) entries.push_back({id, id * 4, sizeof(Word)});
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(),
                                            info.specializations.size_bytes(), info.specializations.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = info.subgroup_size};
  const VkComputePipelineCreateInfo create{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = info.flags,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = info.subgroup_size ? &subgroup : nullptr,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main",
                .pSpecializationInfo = &specialization},
      .layout = layout()};
  VkPipeline pipeline{};
  check(vkCreateComputePipelines(device, info.cache, 1, &create, nullptr, &pipeline),
        "vkCreateComputePipelines");
  handle_ = {device, pipeline};
}

void Pipeline::bind(VkCommandBuffer commands) const {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, handle());
  if (set_)
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout(), 0, 1, &set_, 0, nullptr);
}

void Pipeline::push(VkCommandBuffer commands, std::span<const Word> constants) const {
  if (constants.empty()) return;
  vkCmdPushConstants(commands, layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                     static_cast<uint32_t>(constants.size_bytes()), constants.data());
}

void Pipeline::dispatch(VkCommandBuffer commands, Groups groups, std::span<const Word> constants) const {
  bind(commands);
  push(commands, constants);
  vkCmdDispatch(commands, groups.x, groups.y, groups.z);
}

}  // namespace tessera::client
