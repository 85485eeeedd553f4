// Shader modules, compute pipelines, and the pipelines' executable properties.

#include "vulkan/boundary.h"
#include "vulkan/device.h"
#include "vulkan/shader.h"

namespace tessera::vulkan {

struct ShaderModule : Object {
  explicit ShaderModule(const VkShaderModuleCreateInfo& info)
      : spirv(copy_spirv(info.pCode, info.codeSize)) {}
  std::vector<uint32_t> spirv;
};

namespace {

VkPipelineCreateFlags2 create_flags(const VkComputePipelineCreateInfo& info) {
  const auto* flags = find<VkPipelineCreateFlags2CreateInfo>(info.pNext);
  return flags ? flags->flags : info.flags;
}

std::span<const uint32_t> stage_code(const VkPipelineShaderStageCreateInfo& stage) {
  if (stage.module) return from(stage.module)->spirv;
  const auto* info = find<VkShaderModuleCreateInfo>(stage.pNext);
  if (!info) throw Error(VK_ERROR_UNKNOWN, "a pipeline's stage has no shader module");
  return {info->pCode, info->codeSize / sizeof(uint32_t)};
}

// A stage's choice overrides the pipeline's, which overrides the device's. Null descriptors always need
// checks.
bool has_robust_buffers(const Device& device, const VkComputePipelineCreateInfo& pipeline) {
  const auto* info = find<VkPipelineRobustnessCreateInfo>(pipeline.stage.pNext);
  if (!info) info = find<VkPipelineRobustnessCreateInfo>(pipeline.pNext);
  auto is_robust = [&](VkPipelineRobustnessBufferBehavior behavior) {
    return behavior == VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DEVICE_DEFAULT
               ? device.features.has(Feature::robustBufferAccess)
               : behavior != VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED;
  };
  const VkPipelineRobustnessCreateInfo chosen = info ? *info : VkPipelineRobustnessCreateInfo{};
  return is_robust(chosen.storageBuffers) || is_robust(chosen.uniformBuffers) ||
         device.features.has(Feature::nullDescriptor);
}

void write_feedback(const void* chain, KernelOrigin origin, std::chrono::nanoseconds time) {
  const auto* info = find<VkPipelineCreationFeedbackCreateInfo>(chain);
  if (!info) return;
  VkPipelineCreationFeedback feedback{VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT,
                                      static_cast<uint64_t>(time.count())};
  if (origin == KernelOrigin::pipeline_cache)
    feedback.flags |= VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT;
  *info->pPipelineCreationFeedback = feedback;
  std::fill_n(info->pPipelineStageCreationFeedbacks, info->pipelineStageCreationFeedbackCount, feedback);
}

VkResult create_pipeline(Device& device, PipelineCache* cache, const VkComputePipelineCreateInfo& info,
                         const VkAllocationCallbacks* callbacks, VkPipeline* pipeline) try {
  const auto start = device::Clock::now();
  const VkPipelineCreateFlags2 flags = create_flags(info);
  CompileOptions options =
      compile_options(device, info.stage.pName, info.stage.pSpecializationInfo, info.stage.pNext);
  options.robust_buffers = has_robust_buffers(device, info);
  options.dispatch_base = (flags & VK_PIPELINE_CREATE_DISPATCH_BASE_BIT) != 0;
  options.keep_text |= (flags & VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR) != 0;
  const bool may_compile = (flags & VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT) == 0;

  const auto [kernel, origin] = obtain_kernel(device, cache, stage_code(info.stage), options, may_compile);
  if (!kernel) return VK_PIPELINE_COMPILE_REQUIRED;
  ComputeShader shader(device, kernel, *from(info.layout));
  write_feedback(info.pNext, origin, device::Clock::now() - start);
  return device.create<Pipeline>(callbacks, pipeline, std::move(shader));
} catch (...) {
  return report_exception(&device);
}

// Returns whether all of it fitted.
bool write_text(VkPipelineExecutableInternalRepresentationKHR& item, const std::string& text) {
  item.isText = VK_TRUE;
  const size_t size = text.size() + 1;
  item.dataSize = item.pData ? std::min(item.dataSize, size) : size;
  if (item.pData && item.dataSize != 0) {
    char* to = static_cast<char*>(item.pData);
    to[text.copy(to, item.dataSize - 1)] = '\0';
  }
  return item.dataSize == size;
}

}  // namespace

VkResult create_shader_module(Device* device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* callbacks, VkShaderModule* module) {
  return device->create<ShaderModule>(callbacks, module, *info);
}

void destroy_shader_module(Device* device, ShaderModule* module, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, module);
}

VkResult create_compute_pipelines(Device* device, PipelineCache* cache, uint32_t count,
                                  const VkComputePipelineCreateInfo* infos,
                                  const VkAllocationCallbacks* callbacks, VkPipeline* pipelines) {
  std::fill_n(pipelines, count, nullptr);
  VkResult worst = VK_SUCCESS;
  for (uint32_t i = 0; i < count; ++i) {
    const VkResult result = create_pipeline(*device, cache, infos[i], callbacks, &pipelines[i]);
    if (result == VK_SUCCESS) continue;
    if (worst >= VK_SUCCESS) worst = result;
    if (create_flags(infos[i]) & VK_PIPELINE_CREATE_EARLY_RETURN_ON_FAILURE_BIT) break;
  }
  return worst;
}

void destroy_pipeline(Device* device, Pipeline* pipeline, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, pipeline);
}

VkResult get_pipeline_executable_properties(Device*, const VkPipelineInfoKHR* info, uint32_t* count,
                                            VkPipelineExecutablePropertiesKHR* properties) {
  const Kernel& kernel = from(info->pipeline)->shader.kernel();
  return enumerate(1, count, properties, [&](VkPipelineExecutablePropertiesKHR& item, uint32_t) {
    item.stages = VK_SHADER_STAGE_COMPUTE_BIT;
    copy_text(item.name, kernel.name);
    copy_text(item.description, "Compute shader");
    item.subgroupSize = kernel.subgroup_size;
  });
}

VkResult get_pipeline_executable_statistics(Device*, const VkPipelineExecutableInfoKHR* info, uint32_t* count,
                                            VkPipelineExecutableStatisticKHR* statistics) {
  const std::vector<Statistic>& known = from(info->pipeline)->shader.kernel().statistics;
  return enumerate(known.size(), count, statistics, [&](VkPipelineExecutableStatisticKHR& item, uint32_t i) {
    copy_text(item.name, known[i].name);
    copy_text(item.description, known[i].name);
    item.format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
    item.value.u64 = known[i].value;
  });
}

VkResult get_pipeline_executable_internal_representations(
    Device*, const VkPipelineExecutableInfoKHR* info, uint32_t* count,
    VkPipelineExecutableInternalRepresentationKHR* representations) {
  const Kernel& kernel = from(info->pipeline)->shader.kernel();
  bool whole = true;
  const size_t available = kernel.ir.empty() ? 0 : kernel.assembly.empty() ? 1 : 2;
  const VkResult result = enumerate(available, count, representations, [&](auto& item, uint32_t i) {
    copy_text(item.name, i == 0 ? "IR" : "Assembly");
    copy_text(item.description,
              i == 0 ? "Tessera's IR before instruction selection" : "The final machine code");
    whole &= write_text(item, i == 0 ? kernel.ir : kernel.assembly);
  });
  return whole ? result : VK_INCOMPLETE;
}

}  // namespace tessera::vulkan
