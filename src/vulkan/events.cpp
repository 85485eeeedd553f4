// Barriers and events. A queue runs in order and memory is coherent, so every dependency is one kind of
// barrier.
#include <atomic>

#include "vulkan/command_buffer.h"
#include "vulkan/device.h"

namespace tessera::vulkan {

struct Event : Object {
  explicit Event(Device& device) : block(device, sizeof(uint32_t)) {}
  std::atomic_ref<uint32_t> state() const {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(block.host));
  }
  SharedBlock block;
};

namespace {

void record_state(CommandBuffer& buffer, const Event& event, uint32_t state) {
  buffer.barrier();
  buffer.record(device::Fill{event.block.address, sizeof(state), {state}});
}

// An event that the device sets was set earlier on this queue, so only the host's need waiting for.
void record_wait(CommandBuffer& buffer, const Event& event, VkPipelineStageFlags2 source_stages) {
  if (source_stages & VK_PIPELINE_STAGE_2_HOST_BIT)
    return buffer.record(device::WaitForHost{event.block.address});
  buffer.barrier();
}

template <class Barrier>
VkPipelineStageFlags2 source_stages(const Barrier* barriers, uint32_t count) {
  VkPipelineStageFlags2 stages = 0;
  for (const Barrier& barrier : std::span(barriers, count)) stages |= barrier.srcStageMask;
  return stages;
}

}  // namespace

VkResult create_event(Device* device, const VkEventCreateInfo*, const VkAllocationCallbacks* callbacks,
                      VkEvent* event) {
  return device->create<Event>(callbacks, event, *device);
}

void destroy_event(Device* device, Event* event, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, event);
}

VkResult get_event_status(Device* device, Event* event) {
  device->throw_if_lost();
  return event->state() != 0 ? VK_EVENT_SET : VK_EVENT_RESET;
}

VkResult set_event(Device*, Event* event) {
  event->state() = 1;
  return VK_SUCCESS;
}

VkResult reset_event(Device*, Event* event) {
  event->state() = 0;
  return VK_SUCCESS;
}

void cmd_set_event(CommandBuffer* buffer, Event* event, VkPipelineStageFlags) {
  record_state(*buffer, *event, 1);
}
void cmd_set_event2(CommandBuffer* buffer, Event* event, const VkDependencyInfo*) {
  record_state(*buffer, *event, 1);
}
void cmd_reset_event(CommandBuffer* buffer, Event* event, VkPipelineStageFlags) {
  record_state(*buffer, *event, 0);
}
void cmd_reset_event2(CommandBuffer* buffer, Event* event, VkPipelineStageFlags2) {
  record_state(*buffer, *event, 0);
}

void cmd_wait_events(CommandBuffer* buffer, uint32_t count, const VkEvent* events,
                     VkPipelineStageFlags stages, VkPipelineStageFlags, uint32_t, const VkMemoryBarrier*,
                     uint32_t, const VkBufferMemoryBarrier*, uint32_t, const VkImageMemoryBarrier*) {
  for (VkEvent event : std::span(events, count)) record_wait(*buffer, *from(event), stages);
}

void cmd_wait_events2(CommandBuffer* buffer, uint32_t count, const VkEvent* events,
                      const VkDependencyInfo* dependencies) {
  for (uint32_t i = 0; i < count; ++i) {
    const VkDependencyInfo& info = dependencies[i];
    record_wait(*buffer, *from(events[i]),
                source_stages(info.pMemoryBarriers, info.memoryBarrierCount) |
                    source_stages(info.pBufferMemoryBarriers, info.bufferMemoryBarrierCount) |
                    source_stages(info.pImageMemoryBarriers, info.imageMemoryBarrierCount));
  }
}

void cmd_pipeline_barrier(CommandBuffer* buffer, VkPipelineStageFlags, VkPipelineStageFlags,
                          VkDependencyFlags, uint32_t, const VkMemoryBarrier*, uint32_t,
                          const VkBufferMemoryBarrier*, uint32_t, const VkImageMemoryBarrier*) {
  buffer->barrier();
}

void cmd_pipeline_barrier2(CommandBuffer* buffer, const VkDependencyInfo*) { buffer->barrier(); }

}  // namespace tessera::vulkan
