// Starting threads inside someone else's process, and waiting in them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace tessera {

// The thread takes none of the application's asynchronous signals. The name has at most 15 characters.
std::thread start_thread(const char* name, std::function<void()> body);

// Like condition_variable::wait_until, whose arithmetic overflows on the farthest deadline.
inline void wait_until(std::condition_variable& condition, std::unique_lock<std::mutex>& lock,
                       std::chrono::steady_clock::time_point deadline) {
  if (deadline == std::chrono::steady_clock::time_point::max()) return condition.wait(lock);
  condition.wait_until(lock, deadline);
}

// Busy-waits; returns whether `done` held in time. Past the first microseconds it yields between looks, in
// case the thread that it waits for needs this very core.
template <class Predicate>
bool spin_until(std::chrono::nanoseconds limit, const Predicate& done) {
  constexpr std::chrono::microseconds kYieldAfter{4};
  if (done()) return true;
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    for (int i = 0; i < 16; ++i) {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
      if (done()) return true;
    }
    const auto elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed >= limit) return false;
    if (elapsed >= kYieldAfter) std::this_thread::yield();
  }
}

}  // namespace tessera
