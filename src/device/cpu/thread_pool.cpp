#include "device/cpu/thread_pool.h"

#include <chrono>

#include "util/threads.h"

namespace tessera::cpu {
namespace {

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

float nanoseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<float, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    seats_ = INT32_MAX;
  }
  job_posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

// A job too small to repay a wake-up still does if many like it come in a row.
bool ThreadPool::repays_help(float nanoseconds, Clock::time_point now) {
  if (nanoseconds < kWorthSharing) return false;
  if (nanoseconds >= kWorthWaking || awake_.load(std::memory_order_relaxed) != 0) return true;
  if (now - last_missed_.exchange(now) > kWorkerSpin) missed_nanoseconds_ = 0;
  missed_nanoseconds_ = missed_nanoseconds_ + nanoseconds;
  return missed_nanoseconds_ >= 2 * kWorthWaking;
}

void ThreadPool::run(uint64_t count, ItemCost& cost, Scratch& scratch, Work work) {
  if (count == 1 || threads_ == 1) return work(0, count, scratch);
  const Clock::time_point start = Clock::now();
  float item = cost.nanoseconds();
  uint64_t done = 0;
  if (item >= 0 && !repays_help(item * static_cast<float>(count), start)) {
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
  std::unique_lock leadership(leader_, std::defer_lock);
  // Another queue may have the workers. Go on alone, and take them over when they come free.
  while (!leadership.try_lock()) {
    if (run_chunk(job, scratch) == 0) break;
  }
  if (leadership.owns_lock()) lead(job, cost, scratch);
  if (job.failure) std::rethrow_exception(job.failure);
}

// Invites as many workers as the job seems able to keep busy, and the rest if it turns out longer.
void ThreadPool::lead(Job& job, ItemCost& cost, Scratch& scratch) {
  const auto everyone = static_cast<uint32_t>(std::min<uint64_t>(threads_, job.count) - 1);
  const float useful = 2 * job.item_nanoseconds * static_cast<float>(job.count) / kWorthSharing - 1;
  uint32_t invited = everyone;
  if (job.item_nanoseconds >= 0)
    invited = static_cast<uint32_t>(std::clamp<float>(useful, 1, static_cast<float>(everyone)));
  job_ = &job;
  invite(invited);

  const Clock::time_point start = Clock::now();
  uint64_t own = 0;
  while (const uint64_t done = run_chunk(job, scratch)) {
    own += done;
    if (invited < everyone && nanoseconds_since(start) > kWorthWaking) invite(invited = everyone);
  }
  if (own != 0) cost.record(nanoseconds_since(start) / static_cast<float>(own));
  retire();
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

void ThreadPool::invite(uint32_t count) {
  seats_ = static_cast<int32_t>(count);
  if (!started_) return start_workers();
  const uint32_t awake = awake_;
  if (awake >= std::min<size_t>(count, workers_.size())) return;
  { const std::lock_guard lock(mutex_); }
  if (count >= workers_.size()) return job_posted_.notify_all();
  for (uint32_t i = awake; i < count; ++i) job_posted_.notify_one();
}

// A worker counts itself before it reads job_, so once job_ is null and the count is 0, none holds the job.
void ThreadPool::retire() {
  seats_ = 0;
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
  auto invited = [&] { return seats_ > 0; };
  for (++awake_;;) {
    if (!spin_until(kWorkerSpin, invited)) {
      std::unique_lock lock(mutex_);
      --awake_;
      // Woken too late for one job, it spins for the next.
      if (!invited()) job_posted_.wait(lock);
      ++awake_;
      continue;
    }
    if (stopping_) return;
    if (seats_.fetch_sub(1) <= 0) continue;
    ++helping_;
    if (Job* job = job_) {
      while (run_chunk(*job, scratch) != 0) {
      }
    }
    if (--helping_ == 0 && leader_sleeps_) {
      const std::lock_guard lock(mutex_);
      helpers_left_.notify_one();
    }
  }
}

}  // namespace tessera::cpu
