// Copies, fills, and the fixed costs of a dispatch and of a submission.
#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

void copy(Workload& work, uint32_t side) {
  const std::vector<uint32_t> words = random_words(size_t{side} * side, 1);
  const Buffer& from = work.input(words);
  const Buffer& to = work.output(from.size());
  work.add([&](VkCommandBuffer commands) {
    const VkBufferCopy region{.size = from.size()};
    vkCmdCopyBuffer(commands, from.handle(), to.handle(), 1, &region);
  });
  work.amount = 8.0 * side * side;
  work.expect(to, kU32, [&](size_t i) { return words[i]; });
}

void fill(Workload& work, uint32_t side) {
  constexpr uint32_t kPattern = 0x12345678;
  const Buffer& buffer = work.output(sizeof(uint32_t) * side * side);
  work.add([&](VkCommandBuffer commands) {
    vkCmdFillBuffer(commands, buffer.handle(), 0, VK_WHOLE_SIZE, kPattern);
  });
  work.amount = 4.0 * side * side;
  work.expect(buffer, kU32, [](size_t) { return kPattern; });
}

void tiny_dispatch(Workload& work, Submission submission) {
  constexpr uint32_t kCount = 1024;
  const std::vector<float> x = random_floats(kCount, 1);
  const Buffer& input = work.input(x);
  const Buffer& result = work.output(input.size());
  work.add({"saxpy", {input, input, result}, {kCount / 256}, {kCount, 1.0f}});
  work.submission = submission;
  work.expect(result, kF32, [&](size_t i) { return 2 * x[i]; });
}

}  // namespace

void add_commands(Catalog& catalog) {
  add_sizes(catalog, "transfer.copy", Unit::bytes, copy);
  add_sizes(catalog, "transfer.fill", Unit::bytes, fill);
  const auto add_latency = [&](const char* name, Submission submission) {
    catalog.push_back({name, Unit::latency, [=](Workload& work) { tiny_dispatch(work, submission); }});
  };
  add_latency("latency.dispatch", Submission::replayed);
  add_latency("latency.record_and_dispatch", Submission::recorded);
  add_latency("latency.submit", Submission::separate);
}

}  // namespace tessera::bench
