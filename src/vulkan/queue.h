// A Vulkan queue: a device's queue, plus semaphores.
//
// A batch whose waits are already met, or will be by earlier work on this queue, goes straight to the device.
// Any other, and all that follow it, are deferred to a thread that waits on the host and then passes them on.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "device/device.h"
#include "vulkan/timeline.h"

namespace tessera::vulkan {

struct Queue : Object {
  explicit Queue(Device& owner);

  // Build a batch with these, then submit it. A binary semaphore's value is ignored.
  void add_wait(Semaphore* semaphore, uint64_t value) { waits_.push_back({semaphore, value}); }
  void add_signal(Semaphore* semaphore, uint64_t value) { signals_.push_back({semaphore, value}); }
  void add_commands(CommandBuffer* command_buffer);
  void submit(Fence* fence);
  void discard_batch();

  // These never block.
  bool has_completed(uint64_t serial);
  void poll_latest() { has_completed(forwarded_); }
  // Device::sync_mutex must not be held.
  bool wait(uint64_t serial, device::Deadline deadline);
  void wait_idle() { wait(submitted_, device::kNever); }
  void stop();

  Device& device;

 private:
  struct SemaphoreUse {
    Semaphore* semaphore;
    uint64_t value;
  };
  struct Deferred {
    std::vector<TimePoint> waits;
    std::vector<const device::CommandList*> lists;
  };

  std::vector<TimePoint> unmet_waits();
  void forward_deferred();
  bool wait_on_device(uint64_t serial, device::Deadline deadline);
  device::Deadline deadline_for_poll(uint64_t serial);

  std::unique_ptr<device::Queue> hardware_;

  std::vector<SemaphoreUse> waits_, signals_;
  std::vector<const device::CommandList*> lists_;

  // Serials: of the last batch that the application submitted, the device was given, and we saw complete.
  uint64_t submitted_ = 0;
  std::atomic<uint64_t> forwarded_ = 0;
  std::atomic<uint64_t> completed_ = 0;

  std::deque<Deferred> deferred_;
  std::thread forwarder_;
  std::atomic<bool> stopping_ = false;

  // The serial that was polled last, when that run of polls began, and when the last of them ended.
  std::atomic<uint64_t> polled_serial_ = 0;
  std::atomic<device::Deadline> polling_since_{}, last_poll_{};
};

}  // namespace tessera::vulkan
