#include "device/cpu/thread_pool.h"

#include <chrono>

#include "util/threads.h"

namespace tessera::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Long enough to bridge the small dispatches between two large ones.
constexpr auto kWorkerSpin = 200us;
constexpr auto kLeaderSpin = 100us;

// The least work, in nanoseconds, that repays handing some to a spinning worker, and waking a sleeping one.
constexpr float kWorthSharing = 3'000;
constexpr float kWorthWaking = 30'000;
// A chunk should dwarf the cost of claiming it, yet leave little for one thread to finish alone.
constexpr float kShortestChunk = 1'000;
constexpr float kLongestChunk = 200'000;

float nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<float, std::nano>(Clock::now() - start).count();
}

}  // namespace

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++generation_;
  }
  job_posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool ThreadPool::repays_help(float nanoseconds) const {
  return nanoseconds >= kWorthWaking ||
         (nanoseconds >= kWorthSharing && awake_.load(std::memory_order_relaxed) != 0);
}

void ThreadPool::run(uint64_t count, ItemCost& cost, Scratch& scratch, Work work) {
  if (count == 1 || threads_ == 1) return work(0, count, scratch);
  Clock::time_point start = Clock::now();
  float item = cost.nanoseconds();
  uint64_t done = 0;
  if (item >= 0 && !repays_help(item * static_cast<float>(count))) {
    // It was small last time. A first part shows whether it still is.
    done = (count + 7) / 8;
    work(0, done, scratch);
    item = nanoseconds_since(start) / static_cast<float>(done);
    if (done + 1 == count || item * static_cast<float>(count - done) < kWorthWaking) {
      work(done, count, scratch);
      return cost.record(nanoseconds_since(start) / static_cast<float>(count));
    }
  }

  Job job{work, count, item, nullptr, done};
  std::unique_lock lead(leader_, std::defer_lock);
  // Another queue may have the workers. Go on alone, and take them over when they come free.
  while (!lead.try_lock()) {
    if (run_chunk(job, scratch) == 0) break;
  }
  if (lead.owns_lock()) {
    publish(job);
    start = Clock::now();
    const uint64_t own = run_chunks(job, scratch);
    if (own != 0) cost.record(nanoseconds_since(start) / static_cast<float>(own));
    retire();
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

// Chunks shrink toward the end, so that all threads finish together.
uint64_t ThreadPool::chunk_size(const Job& job, uint64_t remaining) const {
  const uint64_t share = remaining / (2 * threads_) + 1;
  if (job.item_nanoseconds <= 0) return share / 8 + 1;
  const auto shortest = static_cast<uint64_t>(kShortestChunk / job.item_nanoseconds);
  const auto longest = std::max(static_cast<uint64_t>(kLongestChunk / job.item_nanoseconds), share / 64 + 1);
  return std::max(std::min(share, longest), std::min<uint64_t>(shortest, job.count / (4 * threads_)));
}

// Returns how many items it did.
uint64_t ThreadPool::run_chunk(Job& job, Scratch& scratch) {
  const uint64_t claimed = job.next.load(std::memory_order_relaxed);
  if (claimed >= job.count) return 0;
  const uint64_t size = chunk_size(job, job.count - claimed);
  const uint64_t begin = job.next.fetch_add(size, std::memory_order_relaxed);
  if (begin >= job.count) return 0;
  const uint64_t end = std::min(begin + size, job.count);
  try {
    job.work(begin, end, scratch);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    job.failure = std::current_exception();
    job.next = job.count;
  }
  return end - begin;
}

uint64_t ThreadPool::run_chunks(Job& job, Scratch& scratch) {
  uint64_t total = 0;
  while (const uint64_t done = run_chunk(job, scratch)) total += done;
  return total;
}

void ThreadPool::publish(Job& job) {
  job_ = &job;
  ++generation_;
  if (!started_) return start_workers();
  const bool small =
      job.item_nanoseconds >= 0 && job.item_nanoseconds * static_cast<float>(job.count) < kWorthWaking;
  if (awake_ == workers_.size() || small) return;
  { const std::lock_guard lock(mutex_); }
  job_posted_.notify_all();
}

// A worker counts itself before it reads job_, so once job_ is null and the count is 0, none holds the job.
void ThreadPool::retire() {
  job_ = nullptr;
  auto all_left = [&] { return helping_ == 0; };
  if (spin_until(kLeaderSpin, all_left)) return;
  std::unique_lock lock(mutex_);
  leader_sleeps_ = true;
  helpers_left_.wait(lock, all_left);
  leader_sleeps_ = false;
}

void ThreadPool::start_workers() noexcept {
  started_ = true;
  try {
    workers_.reserve(threads_ - 1);
    while (workers_.size() + 1 < threads_)
      workers_.push_back(start_thread("tessera-worker", [this] { serve(); }));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
}

void ThreadPool::serve() {
  Scratch scratch;
  uint64_t seen = 0;
  auto posted = [&] { return generation_ != seen; };
  for (++awake_;;) {
    if (!spin_until(kWorkerSpin, posted)) {
      std::unique_lock lock(mutex_);
      --awake_;
      job_posted_.wait(lock, posted);
      ++awake_;
    }
    seen = generation_;
    if (stopping_) return;
    ++helping_;
    if (Job* job = job_) run_chunks(*job, scratch);
    if (--helping_ == 0 && leader_sleeps_) {
      const std::lock_guard lock(mutex_);
      helpers_left_.notify_one();
    }
  }
}

}  // namespace tessera::cpu
