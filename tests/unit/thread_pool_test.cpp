#include "device/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace tessera::cpu {
namespace {

TEST(ThreadPool, DoesEachItemOnce) {
  ThreadPool pool(3);
  auto run_jobs = [&] {
    Scratch scratch;
    ItemCost cost;
    for (uint64_t count : {1, 2, 3, 7, 100'000, 9, 2, 1000, 1'000'000, 5}) {
      std::vector<uint8_t> visits(count);
      pool.run(count, cost, scratch, [&](uint64_t begin, uint64_t end, Scratch&) {
        for (uint64_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_EQ(std::ranges::count(visits, 1), count);
    }
  };
  const std::jthread other_queue(run_jobs);
  run_jobs();
}

TEST(ThreadPool, AnItemMayWaitForAnEarlierOne) {
  ThreadPool pool(4);
  Scratch scratch;
  ItemCost cost;
  std::atomic<uint64_t> finished = 0;
  pool.run(2000, cost, scratch, [&](uint64_t begin, uint64_t end, Scratch&) {
    while (finished != begin) std::this_thread::yield();
    finished = end;
  });
  EXPECT_EQ(finished, 2000);
}

TEST(ThreadPool, ASmallJobStaysOnTheCaller) {
  ThreadPool pool(2);
  Scratch scratch;
  ItemCost cost;
  cost.record(1);
  pool.run(2, cost, scratch, [&](uint64_t, uint64_t, Scratch& used) { EXPECT_EQ(&used, &scratch); });
}

TEST(ThreadPool, AFailureReachesTheCaller) {
  ThreadPool pool(2);
  Scratch scratch;
  ItemCost cost;
  auto fail_at_the_end = [](uint64_t, uint64_t end, Scratch&) {
    if (end == 1000) throw std::length_error("failed");
  };
  EXPECT_THROW(pool.run(1000, cost, scratch, fail_at_the_end), std::length_error);
}

}  // namespace
}  // namespace tessera::cpu
