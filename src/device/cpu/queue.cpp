#include "device/cpu/queue.h"

#include "util/text.h"
#include "util/threads.h"

namespace tessera::cpu {
namespace {

using namespace std::chrono_literals;

constexpr auto kSpinForWork = 50us;
constexpr auto kSpinForCompletion = 20us;
constexpr auto kDoze = 250us;

[[noreturn]] void throw_lost(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& cause) {
    throw device::Error(device::Error::Kind::lost, concat("a dispatch failed: ", cause.what()));
  }
}

}  // namespace

Queue::~Queue() {
  if (!thread_.joinable()) return;
  executor_.abandon_waits();
  {
    const Lock lock(mutex_);
    stopping_ = true;
    wake();
  }
  thread_.join();
}

uint64_t Queue::submit(std::span<const device::CommandList* const> lists) {
  const Lock lock(mutex_);
  if (!thread_.joinable()) thread_ = start_thread("tessera-queue", [this] { serve(); });
  const size_t before = pending_.size();
  try {
    pending_.insert(pending_.end(), lists.begin(), lists.end());
    pending_.push_back(nullptr);
  } catch (...) {
    pending_.resize(before);
    throw;
  }
  // A second submission with no wait between them means that the application has other things to do.
  if (rest_ == Rest::asleep || before != 0) wake();
  return ++submitted_;
}

bool Queue::wait(uint64_t serial, device::Deadline deadline) {
  auto done = [&] { return completed_ >= serial; };
  if (done()) return true;
  Lock lock(mutex_);
  for (bool has_spun = false; !done();) {
    if (failure_) throw_lost(failure_);
    if (can_run() && deadline == device::kNever) {
      run_until(serial, lock);
      waiter_ran_last_ = true;
      if (can_run()) wake();
      continue;
    }
    if (can_run()) wake();
    if (deadline == device::kPoll || device::Clock::now() >= deadline) return false;
    if (std::exchange(has_spun, true)) {
      wait_until(work_done_, lock, deadline);
      continue;
    }
    lock.unlock();
    if (spin_until(kSpinForCompletion, done)) return true;
    lock.lock();
  }
  return true;
}

void Queue::run_until(uint64_t serial, Lock& lock) {
  running_ = true;
  while (completed_ < serial && !failure_) {
    const device::CommandList* list = pending_.front();
    pending_.pop_front();
    if (!list) {
      ++completed_;
      work_done_.notify_all();
      continue;
    }
    lock.unlock();
    try {
      executor_.run(*list);
      lock.lock();
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      work_done_.notify_all();
    }
  }
  if (failure_) pending_.clear();
  running_ = false;
}

void Queue::wake() {
  if (std::exchange(rest_, Rest::none) != Rest::none) work_arrived_.notify_one();
}

void Queue::rest(Lock& lock) {
  auto woken = [&] { return rest_ == Rest::none; };
  const uint64_t seen = submitted_;
  if (waiter_ran_last_ && !running_) {
    rest_ = Rest::dozing;
    work_arrived_.wait_for(lock, kDoze, woken);
  } else if (!running_) {
    lock.unlock();
    spin_until(kSpinForWork, [&] { return submitted_ != seen; });
    lock.lock();
  }
  if (submitted_ == seen && !can_run() && !stopping_) {
    rest_ = Rest::asleep;
    work_arrived_.wait(lock, woken);
  }
  rest_ = Rest::none;
}

void Queue::serve() {
  Lock lock(mutex_);
  for (;;) {
    if (can_run()) {
      run_until(submitted_, lock);
      waiter_ran_last_ = false;
    } else if (stopping_) {
      return;
    } else {
      rest(lock);
    }
  }
}

}  // namespace tessera::cpu
