// A queue on one CUDA stream.
#pragma once

#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>

#include "device/hopper/graph_cache.h"

namespace tessera::hopper {

// The submitting thread feeds the stream itself. But CUDA cannot take a grid's size from memory, so a
// submission with an indirect dispatch, and any behind it, goes to a thread that can wait for the counts.
class HopperQueue final : public device::Queue {
 public:
  explicit HopperQueue(HopperDevice& device);
  HopperQueue(const HopperQueue&) = delete;
  HopperQueue& operator=(const HopperQueue&) = delete;
  ~HopperQueue() override;

  uint64_t submit(std::span<const device::CommandList* const> lists) override;
  bool wait(uint64_t serial, device::Deadline deadline) override;

 private:
  // In host memory, written by the GPU.
  struct Mailbox {
    uint64_t completed;
    std::array<uint32_t, 3> groups;
  };

  void feed(std::span<const device::CommandList* const> lists);
  void feed_deferred();
  void flush();
  void run(const device::Dispatch& dispatch);
  void run(const device::IndirectDispatch& dispatch);
  void run(const device::Copy& copy);
  void run(const device::Fill& fill) { batch_.add(fill); }
  void run(const device::Update& update) { batch_.add(update, list_->data); }
  void run(const device::Barrier&) { batch_.add_barrier(); }
  void run(const device::Timestamp& timestamp) { batch_.add(timestamp); }
  void run(const device::WaitForHost& wait);
  void check_health();
  Mailbox& mailbox() const { return *reinterpret_cast<Mailbox*>(mailbox_->host()); }

  const cuda::Gpu& gpu_;
  const bool use_graphs_;
  std::unique_ptr<device::Memory> mailbox_;
  cuda::Gpu::Owned<cuda::Stream> stream_;
  uint64_t submitted_ = 0;

  // Used by whichever thread is feeding.
  GraphCache graphs_;
  Batch batch_;
  const device::CommandList* list_ = nullptr;
  bool may_repeat_ = false;
  uint64_t fed_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::vector<const device::CommandList*>> deferred_;  // The first is being fed.
  std::optional<device::Error> failure_;
  bool stopping_ = false;
  std::thread feeder_;
};

}  // namespace tessera::hopper
