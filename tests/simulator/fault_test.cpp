// How the Hopper device reports faults. A fault ends a process's use of CUDA, so this has a program of its
// own.
#include <gtest/gtest.h>

#include "device/hopper/hopper.h"
#include "device/settings.h"

namespace tessera::device {
namespace {

std::optional<Error::Kind> error_from(FunctionRef<void()> action) try {
  action();
  return std::nullopt;
} catch (const Error& error) {
  return error.kind();
}

// An indirect dispatch is fed by another thread, which has to pass the error on.
void expect_lost_after(const Command& command) {
  Discovery discovery;
  hopper::discover({}, discovery);
  ASSERT_EQ(discovery.adapters.size(), 1U);
  const std::unique_ptr<Device> device = discovery.adapters[0]->open();
  EXPECT_EQ(error_from([&] { device->allocate(uint64_t{1} << 50, 0); }), Error::Kind::out_of_memory);

  const CommandList list{.commands = {command}};
  const std::array lists{&list};
  const std::unique_ptr<Queue> queue = device->create_queue();
  EXPECT_EQ(error_from([&] { queue->wait(queue->submit({}), kNever); }), std::nullopt);
  EXPECT_EQ(error_from([&] { queue->wait(queue->submit(lists), kNever); }), Error::Kind::lost);
  EXPECT_EQ(error_from([&] { queue->submit({}); }), Error::Kind::lost);
}

constexpr uint64_t kUnmapped = 64;

TEST(HopperFaults, InAKernel) { expect_lost_after(Fill{kUnmapped, 16, {1}}); }
TEST(HopperFaults, ReadingIndirectCounts) { expect_lost_after(IndirectDispatch{nullptr, 0, kUnmapped}); }

}  // namespace
}  // namespace tessera::device
