// Patterns that the CPU runs in a special way, at sizes on both sides of each choice.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

// Neighbouring workgroups share vectors, and the last vector is partly empty.
void count_visits(uint32_t width, uint32_t height) {
  const uint32_t columns = 37 * width, rows = 3 * height;
  std::vector<uint32_t> visits(size_t{columns} * rows + 64), expected = visits;
  for (uint32_t i = 0; i < columns * rows; ++i) expected[i] = 1 + i / columns % height * width + i % width;
  run(R"(layout(local_size_x_id = 0, local_size_y_id = 1) in;
         layout(push_constant) uniform Push { uint columns; };
         BUFFER(0, uint, visits);
         void main() {
           visits[gl_GlobalInvocationID.y * columns + gl_GlobalInvocationID.x] += 1 + gl_LocalInvocationIndex;
         })",
      {visits}, {.groups = {37, 3}, .push = {columns}, .specializations = {width, height}});
  expect_equal(visits, expected);
}

void tally(uint32_t bins, uint32_t workgroups) {
  const std::vector<uint32_t> keys = random_values<uint32_t>(size_t{workgroups} * 64, 0, bins - 1);
  std::vector<uint32_t> counts(bins, 5), least{bins}, expected = counts;
  for (const uint32_t key : keys) expected[key] += 3;
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, uint, keys);
         BUFFER(1, uint, counts);
         BUFFER(2, uint, least);
         void main() {
           atomicAdd(counts[keys[ID]], 1);
           atomicMin(least[0], keys[ID]);
           atomicAdd(counts[keys[ID]], 2);
         })",
      {keys, counts, least}, {.groups = {workgroups}});
  expect_equal(counts, expected);
  expect_equal(least, {std::ranges::min(keys)});
}

// Whether lanes are contiguous depends on the push constants, and differs from one vector to the next.
void index_tensor(uint32_t columns, uint32_t stride, uint32_t start) {
  constexpr uint32_t kCount = 1000;
  const std::vector<uint32_t> x = random_values<uint32_t>(8192, 0, 1000);
  std::vector<uint32_t> y(1024), expected = y;
  for (uint32_t i = 0; i < kCount; ++i) {
    expected[i] =
        x[i / columns * 7 + i % columns * stride] + x[(start + i * 8) / 32] + x[std::min(i, columns)];
  }
  run(R"(layout(local_size_x = 128) in;
         layout(push_constant) uniform Push { uint count, columns, stride, start; };
         BUFFER(0, uint, x);
         BUFFER(1, uint, y);
         void main() {
           if (ID >= count) return;
           y[ID] = x[ID / columns * 7 + ID % columns * stride] + x[(start + ID * 8) / 32] + x[min(ID, columns)];
         })",
      {x, y}, {.groups = {8}, .push = {kCount, columns, stride, start}});
  expect_equal(y, expected);
}

CASES {
  for (const Groups size : {Groups{1, 1}, {2, 2}, {8, 1}, {4, 6}, {8, 8}, {3, 5}}) {
    add_case(concat("compute.vectorization.workgroups_", size.x, "x", size.y),
             [=] { count_visits(size.x, size.y); });
  }
  for (const uint32_t bins : {1, 101, 8192, 8193}) {
    add_case(concat("compute.vectorization.histogram_", bins), [=] { tally(bins, 1), tally(bins, 300); });
  }
  for (const uint32_t columns : {5, 200, 4096}) {
    add_case(concat("compute.vectorization.tensor_", columns), [=] {
      index_tensor(columns, 1, 0), index_tensor(columns, 1, 13), index_tensor(columns, 3, 64);
    });
  }
}

CASE("compute.vectorization.half_that_only_a_branch_gives") {
  std::vector<int32_t> values{1, 0, 0, 0};
  run(R"(layout(local_size_x = 1) in;
         BUFFER(0, int, values);
         void main() {
           float16_t chosen = 2.0hf;
           if (values[ID] != 0) {
             atomicAdd(values[ID + 2], 5);
             chosen = -3.0hf;
           }
           values[ID] = int(chosen);
         })",
      {values}, {.groups = {2}});
  expect_equal(values, {-3, 2, 5, 0});
}

CASE("compute.vectorization.exchange_within_a_subgroup") {
  std::vector<uint32_t> values(256);
  run(R"(#extension GL_KHR_shader_subgroup_basic : require
         layout(local_size_x = 256) in;
         BUFFER(0, uint, values);
         shared uint places[256];
         void main() {
           uint place = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID, last = gl_SubgroupSize - 1;
           places[place] = place;
           subgroupMemoryBarrierShared();
           values[place] = (places[place ^ last] ^ last) - place + 1;
         })",
      {values});
  expect_equal(values, std::vector<uint32_t>(256, 1));
}

CASE("compute.vectorization.neighbours_at_the_end") {
  const std::vector<uint32_t> indices = random_values<uint32_t>(64, 0, 7), x{1, 2, 4, 8, 16, 32, 64, 128};
  std::vector<uint32_t> sums(64), expected;
  for (const uint32_t i : indices) expected.push_back(x[i] + (i + 1 < x.size() ? x[i + 1] : 0));
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, uint, indices);
         BUFFER(1, uint, x);
         BUFFER(2, uint, sums);
         void main() { sums[ID] = x[indices[ID]] + x[indices[ID] + 1]; })",
      {indices, x, sums}, {.robust = true});
  expect_equal(sums, expected);
}

// Whether neighbours share a pair depends on the number of workgroups along y, which only a test can tell.
CASE("compute.vectorization.a_vector_outlives_the_test_of_its_address") {
  const std::vector<uint32_t> pairs = random_values<uint32_t>(128, 0, 99);
  std::vector<uint32_t> copies(128), expected(128);
  for (size_t i = 0; i < 64; ++i) {
    const uint32_t* pair = &pairs[(i + 1) / 2 * 2];
    if (pair[0] < pair[1]) std::copy_n(pair, 2, &expected[2 * i]);
  }
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, uvec2, pairs);
         BUFFER(1, uvec2, copies);
         void main() {
           uvec2 pair = pairs[(ID + gl_NumWorkGroups.y) >> 1];
           if (pair.x < pair.y) copies[ID] = pair;
         })",
      {pairs, copies});
  expect_equal(copies, expected);
}

}  // namespace
}  // namespace tessera::conformance
