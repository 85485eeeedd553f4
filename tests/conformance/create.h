// Shorthand for the cases that use the API directly.
#pragma once

#include "conformance/harness.h"

// An object of a device that lives to the end of the scope: CREATE(Fence, device, .flags = ...).
#define CREATE(Type, device, ...)                                                                 \
  ::tessera::client::Owned<Vk##Type, vkDestroy##Type>(                                            \
      (device), vkCreate##Type, ::tessera::conformance::typed(Vk##Type##CreateInfo{__VA_ARGS__}), \
      "vkCreate" #Type)

// An extension's command, on the shared device.
#define EXTENSION(command) ::tessera::conformance::device().function<PFN_##command>(#command)

namespace tessera::conformance {

#define STRUCTURE_TYPE(Type, TYPE)                               \
  inline Vk##Type##CreateInfo typed(Vk##Type##CreateInfo info) { \
    info.sType = VK_STRUCTURE_TYPE_##TYPE##_CREATE_INFO;         \
    return info;                                                 \
  }
STRUCTURE_TYPE(Buffer, BUFFER)
STRUCTURE_TYPE(BufferView, BUFFER_VIEW)
STRUCTURE_TYPE(CommandPool, COMMAND_POOL)
STRUCTURE_TYPE(DescriptorPool, DESCRIPTOR_POOL)
STRUCTURE_TYPE(DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT)
STRUCTURE_TYPE(DescriptorUpdateTemplate, DESCRIPTOR_UPDATE_TEMPLATE)
STRUCTURE_TYPE(Event, EVENT)
STRUCTURE_TYPE(Fence, FENCE)
STRUCTURE_TYPE(PipelineCache, PIPELINE_CACHE)
STRUCTURE_TYPE(PipelineLayout, PIPELINE_LAYOUT)
STRUCTURE_TYPE(PrivateDataSlot, PRIVATE_DATA_SLOT)
STRUCTURE_TYPE(QueryPool, QUERY_POOL)
STRUCTURE_TYPE(Semaphore, SEMAPHORE)
STRUCTURE_TYPE(ShaderModule, SHADER_MODULE)
#undef STRUCTURE_TYPE

inline VkComputePipelineCreateInfo pipeline_info(VkShaderModule module, VkPipelineLayout layout) {
  return {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
          .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                    VK_SHADER_STAGE_COMPUTE_BIT, module, "main"},
          .layout = layout};
}

template <class T>
Buffer make_buffer(const std::vector<T>& values) {
  return {device(), std::as_bytes(std::span(values))};
}

}  // namespace tessera::conformance
