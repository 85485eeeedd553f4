// What a device may do differently when work repeats.
#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

// Hopper runs these as one graph, patched for each round, in which the dispatches of a group overlap.
CASE("submission.same_shape_with_new_arguments") {
  constexpr uint32_t kGroup = 6, kRounds = 4;
  std::vector<uint32_t> expected(kGroup + 1);
  const Buffer buffer(device(), std::as_bytes(std::span(expected)));
  const Descriptor descriptor = buffer.storage();
  const std::vector<uint32_t> spirv = to_spirv(R"(
      BUFFER(0, uint, values);
      layout(push_constant) uniform Pushed { uint to, from, addend; };
      void main() { atomicAdd(values[to], values[from] + addend); })");
  const Pipeline pipeline(device(), {spirv, {&descriptor, 1}});

  for (uint32_t round = 1; round <= kRounds; ++round) {
    device().execute([&](VkCommandBuffer commands) {
      auto add = [&](uint32_t to, uint32_t from, uint32_t addend, uint32_t times) {
        pipeline.dispatch(commands, {times}, std::vector<Word>{to, from, addend});
        expected[to] += times * (expected[from] + addend);
      };
      for (uint32_t i = 0; i < kGroup; ++i) add(i, kGroup, i % 2 ? round : 7, 1);
      barrier(commands);
      for (uint32_t i = kGroup; i-- > 0;) add(kGroup, i, 1, round);
    });
    expect_equal(buffer.read<uint32_t>(), expected);
  }
}

}  // namespace
}  // namespace tessera::conformance
