#include "vulkan/queue.h"

#include "util/threads.h"
#include "vulkan/boundary.h"
#include "vulkan/command_buffer.h"
#include "vulkan/device.h"

namespace tessera::vulkan {

using device::Clock;
using device::Deadline;
using namespace std::chrono_literals;

Queue::Queue(Device& owner) : device(owner), hardware_(owner.hardware->create_queue()) {}

void Queue::stop() {
  if (!forwarder_.joinable()) return;
  stopping_ = true;
  // Nothing can use the device again, and this ends the thread's wait if the application left one unmet.
  device.mark_lost();
  forwarder_.join();
}

void Queue::discard_batch() {
  waits_.clear();
  signals_.clear();
  lists_.clear();
}

void Queue::add_commands(CommandBuffer* command_buffer) {
  if (command_buffer->result != VK_SUCCESS)
    throw Error(VK_ERROR_UNKNOWN, "a submitted command buffer failed to record");
  lists_.push_back(&command_buffer->list_to_submit());
}

std::vector<TimePoint> Queue::unmet_waits() {
  std::vector<TimePoint> unmet;
  for (const auto& [semaphore, given] : waits_) {
    const uint64_t value = semaphore->binary ? semaphore->binary_signals : given;
    if (semaphore->timeline.value() >= value) continue;
    const Timeline::Promise* promise = semaphore->timeline.promise_for(value);
    if (!promise || promise->queue != this) unmet.push_back({&semaphore->timeline, value});
  }
  return unmet;
}

void Queue::submit(Fence* fence) {
  device.throw_if_lost();
  std::unique_lock lock(device.sync_mutex);
  for (const SemaphoreUse& signal : signals_) signal.semaphore->timeline.make_room(signals_.size());
  if (fence) fence->timeline.make_room(1);

  device.reports.note_submitted();
  std::vector<TimePoint> unmet = unmet_waits();
  if (unmet.empty() && deferred_.empty()) {
    lock.unlock();
    forwarded_ = hardware_->submit(lists_);
    lock.lock();
  } else {
    if (!forwarder_.joinable()) forwarder_ = start_thread("tessera-waits", [this] { forward_deferred(); });
    deferred_.push_back({std::move(unmet), lists_});
  }

  ++submitted_;
  for (const auto& [semaphore, value] : signals_) {
    semaphore->timeline.promise({semaphore->binary ? ++semaphore->binary_signals : value, this, submitted_});
  }
  if (fence) fence->timeline.promise({fence->goal, this, submitted_});
  device.progress.notify_all();
}

void Queue::forward_deferred() try {
  std::unique_lock lock(device.sync_mutex);
  for (;;) {
    device.progress.wait(lock, [&] { return stopping_ || !deferred_.empty(); });
    if (stopping_) return;
    const Deferred& batch = deferred_.front();
    lock.unlock();
    for (const TimePoint& point : batch.waits) wait_for_any(device, {&point, 1}, device::kNever);
    const uint64_t serial = hardware_->submit(batch.lists);
    lock.lock();
    deferred_.pop_front();
    forwarded_ = serial;
    device.progress.notify_all();
  }
} catch (...) {
  report_exception(&device);
  device.mark_lost();
}

bool Queue::wait_on_device(uint64_t serial, Deadline deadline) {
  if (!hardware_->wait(serial, deadline)) return false;
  uint64_t known = completed_;
  while (known < serial && !completed_.compare_exchange_weak(known, serial)) {
  }
  if (known < serial) device.reports.note_completed(serial - known);
  return true;
}

bool Queue::has_completed(uint64_t serial) {
  return completed_ >= serial || (forwarded_ >= serial && wait_on_device(serial, device::kPoll));
}

// A client that does nothing but poll takes a core from the work that it is waiting for. Once that is clear,
// each poll becomes a short wait, which the submission's completion ends at once.
Deadline Queue::deadline_for_poll(uint64_t serial) {
  const Deadline now = Clock::now();
  if (polled_serial_.exchange(serial) != serial || now - last_poll_.load() > 100us) polling_since_ = now;
  return now - polling_since_.load() > 20us ? now + 1ms : device::kPoll;
}

bool Queue::wait(uint64_t serial, Deadline deadline) {
  if (completed_ >= serial) return true;
  if (forwarded_ < serial) {
    std::unique_lock lock(device.sync_mutex);
    while (forwarded_ < serial) {
      device.throw_if_lost();
      if (Clock::now() >= deadline) return false;
      wait_until(device.progress, lock, deadline);
    }
  }
  if (deadline != device::kPoll || !device.physical.hardware().runs_on_host)
    return wait_on_device(serial, deadline);
  const bool completed = wait_on_device(serial, deadline_for_poll(serial));
  last_poll_ = Clock::now();
  return completed;
}

namespace {

// The fence goes with the last batch, or with an empty one.
template <class Info, class AddBatch>
VkResult submit_batches(Queue& queue, std::span<const Info> batches, Fence* fence,
                        const AddBatch& add_batch) {
  for (size_t i = 0; i < std::max<size_t>(batches.size(), fence ? 1 : 0); ++i) {
    queue.discard_batch();
    if (i < batches.size()) add_batch(batches[i]);
    queue.submit(i + 1 >= batches.size() ? fence : nullptr);
  }
  return VK_SUCCESS;
}

}  // namespace

VkResult queue_submit(Queue* queue, uint32_t count, const VkSubmitInfo* batches, Fence* fence) {
  return submit_batches(*queue, std::span(batches, count), fence, [&](const VkSubmitInfo& batch) {
    const auto* values = find<VkTimelineSemaphoreSubmitInfo>(batch.pNext);
    for (uint32_t i = 0; i < batch.waitSemaphoreCount; ++i) {
      Semaphore* semaphore = from(batch.pWaitSemaphores[i]);
      queue->add_wait(semaphore, semaphore->binary ? 0 : values->pWaitSemaphoreValues[i]);
    }
    for (uint32_t i = 0; i < batch.commandBufferCount; ++i)
      queue->add_commands(from(batch.pCommandBuffers[i]));
    for (uint32_t i = 0; i < batch.signalSemaphoreCount; ++i) {
      Semaphore* semaphore = from(batch.pSignalSemaphores[i]);
      queue->add_signal(semaphore, semaphore->binary ? 0 : values->pSignalSemaphoreValues[i]);
    }
  });
}

VkResult queue_submit2(Queue* queue, uint32_t count, const VkSubmitInfo2* batches, Fence* fence) {
  return submit_batches(*queue, std::span(batches, count), fence, [&](const VkSubmitInfo2& batch) {
    for (const auto& wait : std::span(batch.pWaitSemaphoreInfos, batch.waitSemaphoreInfoCount)) {
      queue->add_wait(from(wait.semaphore), wait.value);
    }
    for (const auto& info : std::span(batch.pCommandBufferInfos, batch.commandBufferInfoCount)) {
      queue->add_commands(from(info.commandBuffer));
    }
    for (const auto& signal : std::span(batch.pSignalSemaphoreInfos, batch.signalSemaphoreInfoCount)) {
      queue->add_signal(from(signal.semaphore), signal.value);
    }
  });
}

VkResult queue_wait_idle(Queue* queue) {
  queue->wait_idle();
  return VK_SUCCESS;
}

}  // namespace tessera::vulkan
