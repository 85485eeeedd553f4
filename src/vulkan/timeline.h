// Fences and both kinds of semaphore are one thing: a counter that the host and submissions raise.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

// Guarded by Device::sync_mutex.
class Timeline {
 public:
  // It reaches `value` when that submission completes.
  struct Promise {
    uint64_t value;
    Queue* queue;
    uint64_t serial;
  };

  explicit Timeline(uint64_t initial) : value_(initial) {}

  uint64_t value();
  void signal(uint64_t value) { value_ = std::max(value_, value); }
  // After make_room(), promise() cannot fail.
  void make_room(size_t promises);
  void promise(const Promise& promise);
  // The lowest outstanding promise of at least `value`, or null.
  const Promise* promise_for(uint64_t value) const;

 private:
  uint64_t value_;
  std::vector<Promise> promises_;  // by value
};

struct TimePoint {
  Timeline* timeline;
  uint64_t value;
};

// Signalled once its timeline reaches `goal`.
struct Fence : Object {
  explicit Fence(bool signalled) : goal(signalled ? 0 : 1) {}
  Timeline timeline{0};
  uint64_t goal;
};

struct Semaphore : Object {
  Semaphore(bool is_binary, uint64_t initial) : timeline(initial), binary(is_binary) {}
  Timeline timeline;
  bool binary;
  // A binary semaphore's nth signal raises it to n, and a wait is for the last one that was submitted.
  uint64_t binary_signals = 0;
};

// Whether any of the points was reached by the deadline. Takes Device::sync_mutex.
bool wait_for_any(Device& device, std::span<const TimePoint> points, device::Deadline deadline);

}  // namespace tessera::vulkan
