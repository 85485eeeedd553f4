// Kernels in which invocations cooperate: reductions, scans, sorts and atomics.
#include <algorithm>
#include <numeric>

#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

void reduce(Workload& work, const char* shader, uint32_t count, uint32_t span) {
  const std::vector<float> x = random_floats(count, 1);
  const Buffer& sums = work.output(count / span * sizeof(float));
  work.add({shader, {work.input(x), sums}, {count / span}});
  work.amount = 4.0 * count;
  work.expect(sums, kF32, [&](size_t i) { return std::accumulate(&x[i * span], &x[i * span] + span, 0.0); },
              {1e-3});
}

void scan(Workload& work, const char* shader, uint32_t count) {
  const std::vector<uint32_t> x = random_words(count, 1);
  const Buffer& result = work.output(count * sizeof(uint32_t));
  work.add({shader, {work.input(x), result}, {count / 256}});
  work.amount = count;
  work.expect(result, kU32, [&](size_t i) { return std::accumulate(&x[i / 256 * 256], &x[i] + 1, 0u); });
}

void sort(Workload& work, uint32_t side) {
  const uint32_t count = side * side / 4;
  const std::vector<uint32_t> keys = random_words(count, 1);
  const Buffer& sorted = work.output(count * sizeof(uint32_t));
  work.add({"sort", {work.input(keys), sorted}, {count / 512}});
  work.amount = count;
  work.expect(sorted, kU32, [&](size_t i) {
    std::vector<uint32_t> block(&keys[i / 512 * 512], &keys[i / 512 * 512] + 512);
    std::ranges::nth_element(block, block.begin() + static_cast<int>(i % 512));
    return block[i % 512];
  });
}

void histogram(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const std::vector<uint32_t> x = random_words(count, 1);
  const Buffer& counts = work.output(256 * sizeof(uint32_t));
  work.add_clear(counts);
  work.add({"histogram", {work.input(x), counts}, {count / 4096}});
  work.amount = count;
  std::vector<uint32_t> expected(256);
  for (const uint32_t value : x) ++expected[value >> 24];
  work.expect(counts, kU32, [&](size_t bin) { return expected[bin]; });
}

void compact(Workload& work, uint32_t side) {
  constexpr uint32_t kThreshold = 1u << 29;
  const uint32_t count = side * side;
  std::vector<uint32_t> x = random_words(count, 1);
  const Buffer& input = work.input(x);
  std::erase_if(x, [](uint32_t value) { return value >= kThreshold; });
  const Buffer& kept = work.output(x.size() * sizeof(uint32_t));
  const Buffer& counter = work.output(sizeof(uint32_t));
  work.add_clear(counter);
  work.add({"compact", {input, kept, counter}, {count / 256}, {kThreshold}});
  work.amount = count;

  work.expect(counter, kU32, [&](size_t) { return x.size(); });
  std::vector<uint32_t> list = kept.read<uint32_t>();
  std::ranges::sort(list);
  std::ranges::sort(x);
  if (list != x) throw WrongResult("the list holds the wrong values");
}

}  // namespace

void add_workgroup_kernels(Catalog& catalog) {
  add_sizes(catalog, "kernel.reduce_tree", Unit::bytes,
            [](Workload& work, uint32_t side) { reduce(work, "reduce_tree", side * side, 512); });
  add_sizes(catalog, "kernel.reduce_subgroup", Unit::bytes,
            [](Workload& work, uint32_t side) { reduce(work, "reduce_subgroup", side * side, 2048); });
  add_sizes(catalog, "kernel.scan_shared", Unit::items,
            [](Workload& work, uint32_t side) { scan(work, "scan_shared", side * side); });
  add_sizes(catalog, "kernel.scan_subgroup", Unit::items,
            [](Workload& work, uint32_t side) { scan(work, "scan_subgroup", side * side); });
  add_sizes(catalog, "kernel.sort", Unit::items, sort);
  add_sizes(catalog, "kernel.histogram", Unit::items, histogram);
  add_sizes(catalog, "kernel.compact", Unit::items, compact);
}

}  // namespace tessera::bench
