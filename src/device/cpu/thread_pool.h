// Spreads a range of items over the cores. The calling thread works too.
//
// Items are claimed in rising order, in chunks, so one that waits for an earlier item always makes progress.
// Workers spin briefly between jobs and then sleep. A job too small to repay their help never involves them.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "device/cpu/pages.h"
#include "util/function_ref.h"

namespace tessera::cpu {

// One thread's working memory.
class Scratch {
 public:
  std::byte* reserve(size_t size) {
    if (size > pages_.size()) pages_ = Pages(size);
    return pages_.data();
  }

 private:
  Pages pages_;
};

// What an item of some kind of job has cost lately.
class ItemCost {
 public:
  // Negative before the first job.
  float nanoseconds() const { return nanoseconds_.load(std::memory_order_relaxed); }
  // It rises at once and falls slowly, since running a big job alone is the worse mistake.
  void record(float measured) {
    nanoseconds_.store(std::max(measured, nanoseconds() * 0.75F), std::memory_order_relaxed);
  }

 private:
  std::atomic<float> nanoseconds_ = -1;
};

class ThreadPool {
 public:
  using Work = FunctionRef<void(uint64_t begin, uint64_t end, Scratch& scratch)>;

  // `threads` counts the caller. The workers start with the first job that needs them.
  explicit ThreadPool(uint32_t threads) : threads_(threads) {}
  ~ThreadPool();

  // Does items 0 to count - 1, and rethrows what `work` threw. Several threads may call it at once.
  void run(uint64_t count, ItemCost& cost, Scratch& scratch, Work work);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kCacheLine = 64;

  struct Job {
    Work work;
    uint64_t count;
    float item_nanoseconds;
    std::exception_ptr failure;
    alignas(kCacheLine) std::atomic<uint64_t> next;
  };

  bool repays_help(float nanoseconds, Clock::time_point now);
  void lead(Job& job, ItemCost& cost, Scratch& scratch);
  uint64_t chunk_size(const Job& job, uint64_t remaining) const;
  uint64_t run_chunk(Job& job, Scratch& scratch);
  void invite(uint32_t count);
  void retire();
  void start_workers() noexcept;
  void serve();

  const uint32_t threads_;
  std::vector<std::thread> workers_;
  bool started_ = false;
  std::mutex leader_;  // held by the caller whose job the workers are on

  alignas(kCacheLine) std::atomic<int32_t> seats_ = 0;  // how many more workers may join the job
  std::atomic<Job*> job_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLine) std::atomic<uint32_t> helping_ = 0;  // workers that may hold job_
  std::atomic<bool> leader_sleeps_ = false;
  alignas(kCacheLine) std::atomic<uint32_t> awake_ = 0;
  // Recent work that workers would have shared, had they been awake.
  std::atomic<float> missed_nanoseconds_ = 0;
  std::atomic<Clock::time_point> last_missed_{};

  std::mutex mutex_;
  std::condition_variable job_posted_, helpers_left_;
};

}  // namespace tessera::cpu
