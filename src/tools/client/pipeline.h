// A compute pipeline together with the descriptors that it runs on.
#pragma once

#include <vulkan/vulkan_core.h>

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "tools/client/device.h"
#include "tools/client/resources.h"

namespace tessera::client {

// A 32-bit push constant or specialization constant.
struct Word {
  Word(uint32_t value) : bits(value) {}
  Word(int32_t value) : bits(static_cast<uint32_t>(value)) {}
  Word(bool value) : bits(value) {}
  Word(float value) : bits(std::bit_cast<uint32_t>(value)) {}

  uint32_t bits;
};

struct Groups {
  uint32_t x = 1, y = 1, z = 1;
};

struct PipelineInfo {
  std::span<const uint32_t> spirv;
  // Bindings 0, 1 and so on, of set 0.
  std::span<const Descriptor> descriptors;
  // Constants 0, 1 and so on.
  std::span<const Word> specializations;
  uint32_t subgroup_size = 0;  // 0 leaves it to the device
  VkPipelineCreateFlags flags = 0;
  VkPipelineCache cache{};
};

class Pipeline {
 public:
  static constexpr uint32_t kPushConstantBytes = 128;

  // Throws NotSupported where the device lacks the subgroup size or a capability of the module.
  Pipeline(const Device& device, const PipelineInfo& info);

  VkPipeline handle() const { return handle_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  // How long the driver took over the shader module and the pipeline.
  double creation_seconds() const { return creation_seconds_; }

  // Binds the pipeline and its descriptors.
  void bind(VkCommandBuffer commands) const;
  void push(VkCommandBuffer commands, std::span<const Word> constants) const;
  // Binds, pushes and dispatches.
  void dispatch(VkCommandBuffer commands, Groups groups, std::span<const Word> constants = {}) const;

 private:
  void create_layouts(VkDevice device, std::span<const Descriptor> descriptors);
  void create_set(VkDevice device, std::span<const Descriptor> descriptors);
  void create_pipeline(VkDevice device, const PipelineInfo& info);

  Owned<VkDescriptorSetLayout, vkDestroyDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout, vkDestroyPipelineLayout> layout_;
  Owned<VkDescriptorPool, vkDestroyDescriptorPool> pool_;
  VkDescriptorSet set_{};
  Owned<VkPipeline, vkDestroyPipeline> handle_;
  double creation_seconds_ = 0;
};

}  // namespace tessera::client
