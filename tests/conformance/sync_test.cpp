// Fences, semaphores, events and queries.
#include <thread>

#include "conformance/create.h"

namespace tessera::conformance {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;

auto make_timeline(uint64_t initial = 0) {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE, initial};
  return CREATE(Semaphore, device().handle(), .pNext = &type);
}

struct Point {
  VkSemaphore semaphore{};
  uint64_t value = 0;
};

void submit(Point wait, VkCommandBuffer commands, Point signal, VkFence fence = {}) {
  auto describe = [](Point point) {
    return VkSemaphoreSubmitInfo{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, point.semaphore,
                                 point.value, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  };
  const VkSemaphoreSubmitInfo waits = describe(wait), signals = describe(signal);
  const VkCommandBufferSubmitInfo buffer{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, commands};
  const VkSubmitInfo2 info{VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                           nullptr,
                           0,
                           wait.semaphore != nullptr,
                           &waits,
                           commands != nullptr,
                           &buffer,
                           signal.semaphore != nullptr,
                           &signals};
  check(vkQueueSubmit2(device().queue(), 1, &info, fence), "vkQueueSubmit2");
}

void signal(Point point) {
  const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, point.semaphore,
                                   point.value};
  check(vkSignalSemaphore(device().handle(), &info), "vkSignalSemaphore");
}

VkResult wait(const std::vector<VkSemaphore>& semaphores, const std::vector<uint64_t>& values,
              uint64_t timeout, VkSemaphoreWaitFlags flags = 0) {
  const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr,           flags,
                                 static_cast<uint32_t>(values.size()),  semaphores.data(), values.data()};
  return vkWaitSemaphores(device().handle(), &info, timeout);
}

VkResult wait(VkFence fence, uint64_t timeout) {
  return vkWaitForFences(device().handle(), 1, &fence, VK_TRUE, timeout);
}

CASE("sync.fence.states") {
  const auto owned = CREATE(Fence, device().handle(), .flags = VK_FENCE_CREATE_SIGNALED_BIT);
  VkFence fence = owned.get();
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(vkGetFenceStatus(device().handle(), fence), VK_SUCCESS);
    vkResetFences(device().handle(), 1, &fence);
    EXPECT_EQ(vkGetFenceStatus(device().handle(), fence), VK_NOT_READY);
    EXPECT_EQ(wait(fence, kMillisecond), VK_TIMEOUT);
    vkQueueSubmit(device().queue(), 0, nullptr, fence);
    EXPECT_EQ(wait(fence, UINT64_MAX), VK_SUCCESS);
  }
}

// Waiting runs the work on the CPU device, so this is the way that must work without it.
CASE("sync.fence.work_completes_with_nobody_waiting") {
  const auto event = CREATE(Event, device().handle(), );
  const Commands commands(device(), [&](VkCommandBuffer c) {
    vkCmdSetEvent(c, event.get(), VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  });
  for (int round = 0; round < 20; ++round) {
    commands.run();
    vkResetEvent(device().handle(), event.get());
    submit({}, commands.handle(), {});
    while (vkGetEventStatus(device().handle(), event.get()) != VK_EVENT_SET) std::this_thread::yield();
    EXPECT_EQ(vkQueueWaitIdle(device().queue()), VK_SUCCESS);
  }
}

CASE("sync.timeline.wait_before_signal") {
  const Buffer buffer = make_buffer<uint32_t>({0});
  const auto gate = make_timeline(), done = make_timeline(5);
  const auto link = CREATE(Semaphore, device().handle(), );
  const auto fence = CREATE(Fence, device().handle(), );
  const Commands fill(device(), [&](VkCommandBuffer c) { vkCmdFillBuffer(c, buffer.handle(), 0, 4, 7); });
  submit({}, nullptr, {link.get()});
  submit({gate.get(), 2}, fill.handle(), {});
  submit({link.get()}, nullptr, {done.get(), 9}, fence.get());
  signal({gate.get(), 1});
  EXPECT_EQ(wait({done.get()}, {9}, 5 * kMillisecond), VK_TIMEOUT);
  EXPECT_EQ(vkGetFenceStatus(device().handle(), fence.get()), VK_NOT_READY);
  signal({gate.get(), 3});
  while (vkGetFenceStatus(device().handle(), fence.get()) == VK_NOT_READY) {
  }
  uint64_t value = 0;
  vkGetSemaphoreCounterValue(device().handle(), done.get(), &value);
  EXPECT_EQ(value, 9);
  expect_equal(buffer.read<uint32_t>(), {7});
}

CASE("sync.timeline.any_and_all") {
  const auto first = make_timeline(), second = make_timeline();
  std::thread signaller([&] { signal({second.get(), 4}); });
  EXPECT_EQ(wait({first.get(), second.get()}, {1, 4}, UINT64_MAX, VK_SEMAPHORE_WAIT_ANY_BIT), VK_SUCCESS);
  signaller.join();
  EXPECT_EQ(wait({first.get(), second.get()}, {1, 4}, 0), VK_TIMEOUT);
  submit({}, nullptr, {first.get(), 8});
  EXPECT_EQ(wait({first.get(), second.get()}, {1, 4}, UINT64_MAX), VK_SUCCESS);
  vkQueueWaitIdle(device().queue());
}

CASE("sync.event.set_by_the_host_after_submission") {
  // The specification no longer allows this, but programs written before then rely on it.
  ignore_validation_errors();
  const auto owned = CREATE(Event, device().handle(), );
  const auto fence = CREATE(Fence, device().handle(), );
  VkEvent event = owned.get();
  const Commands commands(device(), [&](VkCommandBuffer c) {
    vkCmdWaitEvents(c, 1, &event, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, nullptr,
                    0, nullptr, 0, nullptr);
    vkCmdResetEvent(c, event, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  });
  submit({}, commands.handle(), {}, fence.get());
  EXPECT_EQ(wait(fence.get(), 2 * kMillisecond), VK_TIMEOUT);
  vkSetEvent(device().handle(), event);
  EXPECT_EQ(wait(fence.get(), UINT64_MAX), VK_SUCCESS);
  EXPECT_EQ(vkGetEventStatus(device().handle(), event), VK_EVENT_RESET);
}

CASE("sync.query.timestamps") {
  const auto pool =
      CREATE(QueryPool, device().handle(), .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 3);
  const Buffer large(device(), 4 << 20), copied(device(), 32);
  constexpr VkQueryResultFlags kFlags = VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT;
  auto now = [] {
    const VkCalibratedTimestampInfoKHR info{VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_KHR, nullptr,
                                            VK_TIME_DOMAIN_DEVICE_KHR};
    uint64_t time = 0, deviation = 0;
    EXTENSION(vkGetCalibratedTimestampsKHR)(device().handle(), 1, &info, &time, &deviation);
    return time;
  };
  const uint64_t before = now();
  device().execute([&](VkCommandBuffer c) {
    vkCmdResetQueryPool(c, pool.get(), 0, 3);
    vkCmdWriteTimestamp(c, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, pool.get(), 0);
    vkCmdFillBuffer(c, large.handle(), 0, VK_WHOLE_SIZE, 1);
    vkCmdWriteTimestamp2(c, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, pool.get(), 1);
    vkCmdCopyQueryPoolResults(c, pool.get(), 0, 2, copied.handle(), 0, 16, kFlags | VK_QUERY_RESULT_WAIT_BIT);
  });
  std::vector<uint64_t> results(6, 99);
  EXPECT_EQ(vkGetQueryPoolResults(device().handle(), pool.get(), 0, 3, 48, results.data(), 16, kFlags),
            VK_NOT_READY);
  EXPECT_LE(before, results[0]);
  EXPECT_LT(results[0], results[2]);
  EXPECT_LE(results[2], now());
  expect_equal(results, {results[0], 1, results[2], 1, 99, 0});
  expect_equal(copied.read<uint64_t>(), {results[0], 1, results[2], 1});
}

}  // namespace
}  // namespace tessera::conformance
