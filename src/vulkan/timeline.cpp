#include "vulkan/timeline.h"

#include "util/threads.h"
#include "vulkan/device.h"
#include "vulkan/queue.h"

namespace tessera::vulkan {
namespace {

using device::Clock;
using device::Deadline;

// How long we wait on one submission when something else could end the wait as well.
constexpr std::chrono::microseconds kSlice{200};

Deadline deadline_after(uint64_t nanoseconds) {
  constexpr uint64_t kYear = uint64_t{365} * 24 * 3600 * 1'000'000'000;
  if (nanoseconds == 0) return device::kPoll;
  return nanoseconds > kYear ? device::kNever : Clock::now() + std::chrono::nanoseconds(nanoseconds);
}

bool has_passed(Deadline deadline) { return deadline != device::kNever && Clock::now() >= deadline; }

VkResult wait_for(Device& device, std::span<const TimePoint> points, bool all, uint64_t timeout) {
  const Deadline deadline = deadline_after(timeout);
  const bool reached = all ? std::ranges::all_of(points,
                                                 [&](const TimePoint& point) {
                                                   return wait_for_any(device, {&point, 1}, deadline);
                                                 })
                           : wait_for_any(device, points, deadline);
  return reached ? VK_SUCCESS : VK_TIMEOUT;
}

}  // namespace

uint64_t Timeline::value() {
  auto open = promises_.begin();
  for (; open != promises_.end() && (open->value <= value_ || open->queue->has_completed(open->serial));
       ++open) {
    signal(open->value);
  }
  promises_.erase(promises_.begin(), open);
  return value_;
}

void Timeline::make_room(size_t promises) {
  if (promises_.capacity() - promises_.size() >= promises) return;
  value();
  promises_.reserve(2 * promises_.size() + promises);
}

void Timeline::promise(const Promise& promise) {
  promises_.insert(std::ranges::upper_bound(promises_, promise.value, {}, &Promise::value), promise);
}

const Timeline::Promise* Timeline::promise_for(uint64_t value) const {
  const auto promise = std::ranges::lower_bound(promises_, value, {}, &Promise::value);
  return promise != promises_.end() ? &*promise : nullptr;
}

bool wait_for_any(Device& device, std::span<const TimePoint> points, Deadline deadline) {
  std::unique_lock lock(device.sync_mutex);
  for (;;) {
    device.throw_if_lost();
    const Timeline::Promise* found = nullptr;
    for (const TimePoint& point : points) {
      if (point.timeline->value() >= point.value) return true;
      if (!found) found = point.timeline->promise_for(point.value);
    }
    if (!found) {
      if (has_passed(deadline)) return false;
      wait_until(device.progress, lock, deadline);
      continue;
    }
    const Timeline::Promise promise = *found;
    const bool only_way = points.size() == 1 && promise.value == points[0].value;
    lock.unlock();
    const bool completed =
        promise.queue->wait(promise.serial, only_way ? deadline : std::min(deadline, Clock::now() + kSlice));
    if (completed && only_way) return true;
    if (!completed && has_passed(deadline)) return false;
    lock.lock();
  }
}

VkResult create_fence(Device* device, const VkFenceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                      VkFence* fence) {
  return device->create<Fence>(callbacks, fence, (info->flags & VK_FENCE_CREATE_SIGNALED_BIT) != 0);
}

void destroy_fence(Device* device, Fence* fence, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, fence);
}

VkResult reset_fences(Device* device, uint32_t count, const VkFence* fences) {
  const std::lock_guard lock(device->sync_mutex);
  for (VkFence fence : std::span(fences, count)) ++from(fence)->goal;
  return VK_SUCCESS;
}

VkResult get_fence_status(Device* device, Fence* fence) {
  const TimePoint point{&fence->timeline, fence->goal};
  return wait_for_any(*device, {&point, 1}, device::kPoll) ? VK_SUCCESS : VK_NOT_READY;
}

VkResult wait_for_fences(Device* device, uint32_t count, const VkFence* fences, VkBool32 all,
                         uint64_t timeout) {
  std::vector<TimePoint> points;
  for (VkFence fence : std::span(fences, count))
    points.push_back({&from(fence)->timeline, from(fence)->goal});
  return wait_for(*device, points, all, timeout);
}

VkResult create_semaphore(Device* device, const VkSemaphoreCreateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkSemaphore* semaphore) {
  const auto* type = find<VkSemaphoreTypeCreateInfo>(info->pNext);
  const bool binary = !type || type->semaphoreType == VK_SEMAPHORE_TYPE_BINARY;
  return device->create<Semaphore>(callbacks, semaphore, binary, binary ? 0 : type->initialValue);
}

void destroy_semaphore(Device* device, Semaphore* semaphore, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, semaphore);
}

VkResult get_semaphore_counter_value(Device* device, Semaphore* semaphore, uint64_t* value) {
  auto read = [&] {
    const std::lock_guard lock(device->sync_mutex);
    return semaphore->timeline.value();
  };
  *value = read();
  // Polling for the next value gives a caller that spins here the same treatment as one that spins on a
  // fence.
  const TimePoint next{&semaphore->timeline, *value + 1};
  if (wait_for_any(*device, {&next, 1}, device::kPoll)) *value = read();
  return VK_SUCCESS;
}

VkResult signal_semaphore(Device* device, const VkSemaphoreSignalInfo* info) {
  const std::lock_guard lock(device->sync_mutex);
  from(info->semaphore)->timeline.signal(info->value);
  device->progress.notify_all();
  return VK_SUCCESS;
}

VkResult wait_semaphores(Device* device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  std::vector<TimePoint> points;
  for (uint32_t i = 0; i < info->semaphoreCount; ++i)
    points.push_back({&from(info->pSemaphores[i])->timeline, info->pValues[i]});
  return wait_for(*device, points, (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) == 0, timeout);
}

}  // namespace tessera::vulkan
