// Cases that lean on how a GPU shares one instruction stream, and its scalar registers, among invocations.
#include <algorithm>
#include <numeric>

#include "conformance/harness.h"
#include "util/text.h"

namespace tessera::conformance {
namespace {

CASE("compute.warp.negative_index_plus_constant") {
  std::vector<int32_t> x(70), sums(64), expected(64);
  std::iota(x.begin(), x.end(), 1);
  for (int i = 0; i < 64; ++i) expected[i] = x[i] + 100 * x[i + 5];
  run(R"(layout(local_size_x = 64) in;
         layout(push_constant) uniform Push { int back; };
         BUFFER(0, int, x);
         BUFFER(1, int, sums);
         void main() { int i = int(ID) - back; sums[ID] = x[i + 3] + 100 * x[i + 8]; })",
      {x, sums}, {.push = {3}});
  expect_equal(sums, expected);
}

CASE("compute.warp.atomics_on_one_address") {
  std::vector<uint32_t> totals{0, 0, 0}, tickets(96, 1000), expected;
  run(R"(layout(local_size_x = 96) in;
         BUFFER(0, uint, totals);
         BUFFER(1, uint, tickets);
         void main() {
           if (ID % 3 != 0) tickets[ID] = atomicAdd(totals[0], 2);
           if (ID % 2 != 0) atomicAdd(totals[1], ID); else atomicMax(totals[2], ID);
           barrier();
         })",
      {totals, tickets});
  expect_equal(totals, {128, 48 * 48, 94});
  for (uint32_t i = 0; i < 96; ++i) expected.push_back(i < 64 ? 2 * i : 1000);
  std::ranges::sort(tickets);
  expect_equal(tickets, expected);
}

CASE("compute.warp.work_before_an_early_return") {
  std::vector<uint32_t> values(64), expected(64);
  for (uint32_t i = 0; i < 64; ++i) expected[i] = i % 2 != 0 ? 35 * i * (i - 1) / 2 : i + 7 * 9 + 5 * 11;
  run(R"(layout(local_size_x = 64) in;
         layout(push_constant) uniform Push { uint a, b; };
         BUFFER(0, uint, values);
         void main() {
           uint product = a * b;
           if (ID % 2 != 0) {
             for (uint i = 0; i < ID; ++i) values[ID] += i * product;
             return;
           }
           values[ID] = ID + a * 9 + b * 11;
         })",
      {values}, {.push = {7, 5}});
  expect_equal(values, expected);
}

// More levels than Hopper has convergence barriers.
CASE("compute.warp.twenty_divergent_levels") {
  constexpr uint32_t kLevels = 20;
  std::string body;
  for (uint32_t level = kLevels; level-- > 0;) {
    body =
        concat("if (ID > ", level, ") { atomicAdd(values[ID], 1); ", body, " atomicAdd(values[ID], 100); }");
  }
  std::vector<uint32_t> values(32), expected(32);
  for (uint32_t i = 0; i < 32; ++i) expected[i] = 101 * std::min(i, kLevels) + 10000;
  run(concat("layout(local_size_x = 32) in; BUFFER(0, uint, values); void main() {", body,
             "values[ID] += 10000; }"),
      {values});
  expect_equal(values, expected);
}

}  // namespace
}  // namespace tessera::conformance
