// The CPU's queue. Its thread runs submissions, unless a thread that would only wait for them gets there
// first.
//
// Handing work to another thread and sleeping until it is done costs two wake-ups, far more than a small
// dispatch. So a wait with no deadline runs the work itself. While the application keeps to that pattern, the
// queue's thread dozes: it looks for work on a timer, and submit() need not wake it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "device/cpu/executor.h"
#include "device/device.h"

namespace tessera::cpu {

class Queue : public device::Queue {
 public:
  explicit Queue(ThreadPool& pool) : executor_(pool) {}
  ~Queue() override;

  uint64_t submit(std::span<const device::CommandList* const> lists) override;
  bool wait(uint64_t serial, device::Deadline deadline) override;

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Rest : uint8_t { none, dozing, asleep };

  bool can_run() const { return !running_ && !pending_.empty(); }
  void run_until(uint64_t serial, Lock& lock);
  void wake();
  void rest(Lock& lock);
  void serve();

  Executor executor_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable work_arrived_, work_done_;
  std::deque<const device::CommandList*> pending_;  // a null ends each submission
  std::atomic<uint64_t> submitted_ = 0;
  std::atomic<uint64_t> completed_ = 0;
  bool running_ = false;
  bool waiter_ran_last_ = false;
  bool stopping_ = false;
  Rest rest_ = Rest::none;
  std::exception_ptr failure_;
};

}  // namespace tessera::cpu
