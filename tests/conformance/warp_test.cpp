// Cases that lean on how a GPU shares one instruction stream, and its scalar registers, among invocations.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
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

CASE("compute.warp.iterations_leave_a_loop_apart") {
  std::vector<uint32_t> values(64), expected(64);
  for (uint32_t i = 0; i < 64; ++i) values[i] = i % 4, expected[i] = 8 * (i % 4 + 1);
  run(R"(layout(local_size_x = 32) in;
         BUFFER(0, uint, values);
         void main() [[maximally_reconverges]] {
           [[dont_unroll]] for (uint i = 0; i < 9; ++i) {
             if (i != values[ID]) continue;
             values[ID] = subgroupAdd(i + 1);
             break;
           }
         })",
      {values}, {.groups = {2}, .subgroup_size = 32});
  expect_equal(values, expected);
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

CASE("compute.warp.reductions_of_every_length") {
  const std::vector<uint32_t> terms = random_values<uint32_t>(64, 0, 1000);
  std::vector<uint32_t> hashes(64), expected(64);
  for (size_t i = 1; i < 64; ++i) expected[i] = 3 * expected[i - 1] + terms[i - 1];
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, uint, terms);
         BUFFER(1, uint, hashes);
         void main() {
           uint hash = 0;
           for (uint i = 0; i < ID; ++i) hash = 3 * hash + terms[i];
           hashes[ID] = hash;
         })",
      {terms, hashes});
  expect_equal(hashes, expected);
}

// Undefined, but ggml's flash attention does it.
CASE("compute.warp.shared_overrun_into_the_array_used_next") {
  std::vector<uint32_t> values(128), expected(128);
  for (uint32_t i = 0; i < 128; ++i) expected[i] = i % 9 + 100 * (127 - i);
  run(R"(layout(local_size_x = 128) in;
         BUFFER(0, uint, values);
         shared uint first[9], second[128];
         void main() {
           first[ID] = ID;
           barrier();
           second[ID] = 100 * ID;
           barrier();
           values[ID] = first[ID % 9] + second[127 - ID];
         })",
      {values});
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

CASE("compute.warp.double_division_and_roots") {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> operands = random_values<double>(8, 0, 1000), quotients(256), roots(32),
                      expected_quotients, expected_roots;
  operands.insert(operands.end(), {0, 1, 3, 0x1.8p-1000, 0x1.4p-500, 0x1.cp1022, kInfinity, -7});
  for (const double x : operands) {
    for (const double y : operands) expected_quotients.push_back(x / y);
    expected_roots.insert(expected_roots.end(), {std::sqrt(x), 1 / std::sqrt(x)});
  }
  run(R"(layout(local_size_x = 256) in;
         BUFFER(0, double, operands);
         BUFFER(1, double, quotients);
         BUFFER(2, dvec2, roots);
         void main() {
           quotients[ID] = operands[ID / 16] / operands[ID % 16];
           if (ID < 16) roots[ID] = dvec2(sqrt(operands[ID]), inversesqrt(operands[ID]));
         })",
      {operands, quotients, roots});
  expect_near(quotients, expected_quotients, 0x1p-1022, 0x1p-52);
  expect_near(roots, expected_roots, 0, 0x1p-51);
}

CASE("compute.warp.patterns_of_one_instruction") {
  const std::vector<float> x = random_values<float>(64, -3, 3);
  std::vector<uint32_t> results(size_t{64} * 4), expected;
  for (const float value : x) {
    expected.insert(expected.end(), {std::rotl(std::bit_cast<uint32_t>(value), 7),
                                     std::bit_cast<uint32_t>(std::clamp(value + 0.5f, 0.0f, 1.0f)),
                                     static_cast<uint32_t>(static_cast<int32_t>(std::floor(value))),
                                     static_cast<uint32_t>(static_cast<int32_t>(std::ceil(value)))});
  }
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, float, x);
         BUFFER(1, uvec4, results);
         void main() {
           uint bits = floatBitsToUint(x[ID]);
           results[ID] = uvec4(bits << 7 | bits >> 25, floatBitsToUint(clamp(x[ID] + 0.5, 0, 1)),
                               int(floor(x[ID])), int(ceil(x[ID])));
         })",
      {x, results});
  expect_equal(results, expected);
}

}  // namespace
}  // namespace tessera::conformance
