// VK_EXT_shader_object, for the compute stage. A shader's binary is a cache entry.
#include "vulkan/boundary.h"
#include "vulkan/device.h"
#include "vulkan/kernel_codec.h"
#include "vulkan/shader.h"

namespace tessera::vulkan {
namespace {

// A binary runs wherever code for the same target does.
CacheKey binary_key(const Device& device) {
  return cache_key({}, {.target = device.physical.hardware().target});
}

std::shared_ptr<const Kernel> shader_kernel(Device& device, const VkShaderCreateInfoEXT& info) {
  if (info.stage != VK_SHADER_STAGE_COMPUTE_BIT) refuse("A graphics stage in vkCreateShadersEXT");
  if (info.codeType == VK_SHADER_CODE_TYPE_BINARY_EXT) {
    std::span bytes(static_cast<const std::byte*>(info.pCode), info.codeSize);
    const std::optional<CacheEntry> entry = decode_entry(bytes);
    return entry && entry->key == binary_key(device) ? entry->kernel : nullptr;
  }
  CompileOptions options = compile_options(device, info.pName, info.pSpecializationInfo, info.pNext);
  options.dispatch_base = (info.flags & VK_SHADER_CREATE_DISPATCH_BASE_BIT_EXT) != 0;
  return obtain_kernel(device, nullptr, copy_spirv(info.pCode, info.codeSize), options, true).kernel;
}

}  // namespace

VkResult create_shaders(Device* device, uint32_t count, const VkShaderCreateInfoEXT* infos,
                        const VkAllocationCallbacks* callbacks, VkShaderEXT* shaders) {
  std::fill_n(shaders, count, nullptr);
  for (uint32_t i = 0; i < count; ++i) {
    const std::shared_ptr<const Kernel> kernel = shader_kernel(*device, infos[i]);
    if (!kernel) return VK_INCOMPATIBLE_SHADER_BINARY_EXT;
    const PipelineLayout layout({infos[i].pSetLayouts, infos[i].setLayoutCount});
    device->create<Shader>(callbacks, &shaders[i], ComputeShader(*device, kernel, layout));
  }
  return VK_SUCCESS;
}

void destroy_shader(Device* device, Shader* shader, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, shader);
}

VkResult get_shader_binary_data(Device* device, Shader* shader, size_t* size, void* data) {
  const std::vector<std::byte> binary = encode_entry(binary_key(*device), shader->shader.kernel());
  if (data && *size < binary.size()) {
    *size = 0;
    return VK_INCOMPLETE;
  }
  if (data) std::ranges::copy(binary, static_cast<std::byte*>(data));
  *size = binary.size();
  return VK_SUCCESS;
}

}  // namespace tessera::vulkan
