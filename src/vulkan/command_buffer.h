// Command buffers record straight into a device's command list.
#pragma once

#include <span>
#include <vector>

#include "device/commands.h"
#include "vulkan/arguments.h"
#include "vulkan/descriptors.h"

namespace tessera::vulkan {

class ComputeShader;

struct CommandBuffer : Object {
  explicit CommandBuffer(Device& owner);

  void reset(bool release_memory);
  void record(const device::Command& command) { list.commands.push_back(command); }
  void barrier();
  // Appends zeroed bytes to the list's data, and returns where they start.
  size_t add_data(size_t size);
  void append(const CommandBuffer& secondary);

  SetContents pushed_set(const PipelineLayout& layout, uint32_t index);
  // For the bound shader. Returns where its argument block starts.
  size_t record_arguments();
  const device::CommandList& list_to_submit();

  Device& device;
  VkResult result = VK_SUCCESS;
  size_t index_in_pool = 0;

  device::CommandList list;
  const ComputeShader* shader = nullptr;
  BoundState bound;

 private:
  HostHeap uploads_;
  std::vector<LateArgument> late_arguments_;
  std::vector<std::byte> pushed_descriptors_;
};

}  // namespace tessera::vulkan
