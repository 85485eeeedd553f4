#include "vulkan/command_buffer.h"

#include <cstring>

#include "util/bits.h"
#include "vulkan/boundary.h"
#include "vulkan/device.h"
#include "vulkan/shader.h"

namespace tessera::vulkan {

struct CommandPool : Object {
  explicit CommandPool(const Allocator& allocator) : buffers(allocator) {}
  Children<CommandBuffer> buffers;
};

CommandBuffer::CommandBuffer(Device& owner) : device(owner), uploads_(owner.make_host_heap()) {}

void CommandBuffer::reset(bool release_memory) {
  result = VK_SUCCESS;
  list.commands.clear();
  list.data.clear();
  if (release_memory) list = {};
  shader = nullptr;
  for (BoundSet& set : bound.sets) set.block = {};
  uploads_.reset();
  late_arguments_.clear();
}

void CommandBuffer::barrier() {
  if (!list.commands.empty() && !std::holds_alternative<device::Barrier>(list.commands.back()))
    record(device::Barrier{});
}

size_t CommandBuffer::add_data(size_t size) {
  const size_t start = list.data.size();
  list.data.resize(start + align_up(size, 16));
  return start;
}

void CommandBuffer::append(const CommandBuffer& secondary) {
  if (secondary.result != VK_SUCCESS) result = secondary.result;
  const size_t start = list.data.size();
  list.data.insert(list.data.end(), secondary.list.data.begin(), secondary.list.data.end());
  // A list records no barrier at its start, where the end of the one before implies it.
  barrier();
  for (device::Command command : secondary.list.commands) {
    if (auto* dispatch = std::get_if<device::Dispatch>(&command)) dispatch->arguments += start;
    if (auto* dispatch = std::get_if<device::IndirectDispatch>(&command)) dispatch->arguments += start;
    if (auto* update = std::get_if<device::Update>(&command)) update->data += start;
    record(command);
  }
  for (const LateArgument& late : secondary.late_arguments_)
    late_arguments_.push_back({start + late.offset, late.source, late.size});
}

// A layout has at most one pushed set, so one piece of memory serves whichever number it has.
SetContents CommandBuffer::pushed_set(const PipelineLayout& layout, uint32_t index) {
  const SetLayout& set_layout = *layout.sets.at(index);
  for (BoundSet& set : bound.sets) {
    if (set.block.address == 0) set.block = {};
  }
  pushed_descriptors_.resize(set_layout.set_size(0));
  set_layout.write_immutable_samplers(pushed_descriptors_);
  bound.sets[index].block = {pushed_descriptors_.data(), 0, pushed_descriptors_.size()};
  return {set_layout, pushed_descriptors_};
}

size_t CommandBuffer::record_arguments() {
  if (!shader)
    throw Error(VK_ERROR_UNKNOWN, "a dispatch was recorded with no compute pipeline or shader bound");
  const size_t start = add_data(shader->kernel().argument_size);
  shader->arguments().write(bound, list.data, start, uploads_, late_arguments_);
  return start;
}

const device::CommandList& CommandBuffer::list_to_submit() {
  for (const LateArgument& late : late_arguments_) {
    std::memcpy(&list.data[late.offset], late.source, late.size);
  }
  return list;
}

VkResult create_command_pool(Device* device, const VkCommandPoolCreateInfo*,
                             const VkAllocationCallbacks* callbacks, VkCommandPool* pool) {
  return device->create<CommandPool>(callbacks, pool, device->allocator.overridden_by(callbacks));
}

void destroy_command_pool(Device* device, CommandPool* pool, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, pool);
}

VkResult reset_command_pool(Device*, CommandPool* pool, VkCommandPoolResetFlags flags) {
  for (CommandBuffer* buffer : pool->buffers.all())
    buffer->reset(flags & VK_COMMAND_POOL_RESET_RELEASE_RESOURCES_BIT);
  return VK_SUCCESS;
}

VkResult allocate_command_buffers(Device* device, const VkCommandBufferAllocateInfo* info,
                                  VkCommandBuffer* buffers) {
  Children<CommandBuffer>& children = from(info->commandPool)->buffers;
  children.add_all(std::span(buffers, info->commandBufferCount),
                   [&](size_t) { return children.add(*device); });
  return VK_SUCCESS;
}

void free_command_buffers(Device*, CommandPool* pool, uint32_t count, const VkCommandBuffer* buffers) {
  for (VkCommandBuffer buffer : std::span(buffers, count)) pool->buffers.remove(from(buffer));
}

VkResult begin_command_buffer(CommandBuffer* buffer, const VkCommandBufferBeginInfo* info) {
  buffer->reset(false);
  buffer->list.one_time = (info->flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) != 0;
  return VK_SUCCESS;
}

VkResult end_command_buffer(CommandBuffer* buffer) { return buffer->result; }

VkResult reset_command_buffer(CommandBuffer* buffer, VkCommandBufferResetFlags flags) {
  buffer->reset(flags & VK_COMMAND_BUFFER_RESET_RELEASE_RESOURCES_BIT);
  return VK_SUCCESS;
}

void cmd_execute_commands(CommandBuffer* buffer, uint32_t count, const VkCommandBuffer* secondaries) {
  for (VkCommandBuffer secondary : std::span(secondaries, count)) buffer->append(*from(secondary));
}

}  // namespace tessera::vulkan
