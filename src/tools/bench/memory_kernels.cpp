// Kernels whose cost lies in how they reach memory.
#include <algorithm>

#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

constexpr Tolerance kRounding{1e-5};

void saxpy(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const std::vector<float> x = random_floats(count, 1), y = random_floats(count, 2);
  const Buffer& result = work.output(count * sizeof(float));
  work.add({"saxpy", {work.input(x), work.input(y), result}, {count / 256}, {count, 1.5f}});
  work.amount = 12.0 * count;
  work.expect(
      result, kF32, [&](size_t i) { return 1.5 * x[i] + y[i]; }, kRounding);
}

void blend(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const std::vector<float> x = random_floats(count, 1), y = random_floats(count, 2);
  const Buffer& result = work.output(count * sizeof(float));
  work.add({"blend", {work.input(x), work.input(y), result}, {count / 2048}, {count / 4, 0.25f}});
  work.amount = 12.0 * count;
  work.expect(
      result, kF32, [&](size_t i) { return std::max(0.75 * x[i] + 0.25 * y[i ^ 3], 0.0); }, kRounding);
}

void strided(Workload& work, uint32_t side) {
  const uint32_t count = side * side / 4, stride = 5;
  const std::vector<float> x = random_floats(size_t{count} * stride, 1);
  const Buffer& result = work.output(count * sizeof(float));
  work.add({"strided", {work.input(x), result}, {count / 256}, {stride}});
  work.amount = 4.0 * count * (stride + 1);
  work.expect(
      result, kF32, [&](size_t i) { return x[i * stride] - x[i * stride + stride - 1]; }, kRounding);
}

void particles(Workload& work, uint32_t side) {
  const uint32_t floats = side * side;
  const std::vector<float> before = random_floats(floats, 1);
  const Buffer& after = work.output(floats * sizeof(float));
  work.add({"particles", {work.input(before), after}, {floats / 8 / 64}, {0.125f}});
  work.amount = 8.0 * floats;
  const auto field = [&](size_t i) -> double {
    if (i % 8 < 3) return before[i] + before[i + 4] * 0.125;
    if (i % 8 == 3) return before[i] + 0.125;
    return i % 8 == 7 ? before[i] : before[i] * (1 - std::max(before[i | 7], 0.0f));
  };
  work.expect(after, kF32, field, kRounding);
}

void gather(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const std::vector<float> table = random_floats(count / 16, 1);
  std::vector<uint32_t> indices = random_words(count, 2);
  for (uint32_t& index : indices) index %= count / 16;
  const Buffer& result = work.output(count * sizeof(float));
  work.add({"gather", {work.input(indices), work.input(table), result}, {count / 256}});
  work.amount = count;
  work.expect(result, kF32, [&](size_t i) { return table[indices[i]]; });
}

void sparse(Workload& work, uint32_t side) {
  const uint32_t rows = side * side / 32;
  std::vector<uint32_t> starts{0};
  for (const uint32_t word : random_words(rows, 1)) starts.push_back(starts.back() + 4 + word % 25);
  std::vector<uint32_t> columns = random_words(starts.back(), 2);
  for (uint32_t& column : columns) column %= rows;
  const std::vector<float> values = random_floats(columns.size(), 3), x = random_floats(rows, 4);
  const Buffer& result = work.output(rows * sizeof(float));
  work.add({"sparse",
            {work.input(starts), work.input(columns), work.input(values), work.input(x), result},
            {rows / 128}});
  work.amount = 2.0 * starts.back();
  const auto row_sum = [&](size_t row) {
    double sum = 0;
    for (uint32_t i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
    return sum;
  };
  work.expect(result, kF32, row_sum, kRounding);
}

void search(Workload& work, uint32_t side) {
  const uint32_t count = side * side / 8;
  std::vector<uint32_t> sorted = random_words(size_t{side} * 8, 1);
  std::ranges::sort(sorted);
  const std::vector<uint32_t> keys = random_words(count, 2);
  const Buffer& positions = work.output(count * sizeof(uint32_t));
  work.add({"search", {work.input(sorted), work.input(keys), positions}, {count / 256}, {side * 8}});
  work.amount = count;
  work.expect(positions, kU32,
              [&](size_t i) { return std::ranges::lower_bound(sorted, keys[i]) - sorted.begin(); });
}

// Runs a shader from one square grid to another.
void map_grid(Workload& work, const char* shader, uint32_t side, uint32_t tile,
              FunctionRef<double(FunctionRef<double(int, int)> grid, int x, int y)> reference) {
  const std::vector<float> grid = random_floats(size_t{side} * side, 1);
  const Buffer& result = work.output(grid.size() * sizeof(float));
  work.add({shader, {work.input(grid), result}, {side / tile, side / tile}, {side}});
  work.amount = 8.0 * side * side;
  const int last = static_cast<int>(side) - 1;
  const auto clamped = [&](int x, int y) {
    return grid[std::clamp(y, 0, last) * side + std::clamp(x, 0, last)];
  };
  work.expect(
      result, kF32,
      [&](size_t i) { return reference(clamped, static_cast<int>(i % side), static_cast<int>(i / side)); },
      kRounding);
}

void transpose(Workload& work, uint32_t side) {
  map_grid(work, "transpose", side, 32, [](auto grid, int x, int y) { return grid(y, x); });
}

void stencil(Workload& work, uint32_t side) {
  map_grid(work, "stencil", side, 16, [&](auto grid, int x, int y) {
    if (std::min(x, y) == 0 || std::max(x, y) + 1 == static_cast<int>(side)) return grid(x, y);
    return grid(x, y) / 2 + (grid(x - 1, y) + grid(x + 1, y) + grid(x, y - 1) + grid(x, y + 1)) / 8;
  });
}

void blur(Workload& work, uint32_t side) {
  map_grid(work, "blur", side, 16, [](auto grid, int x, int y) {
    double sum = 0;
    for (int i = 0; i < 25; ++i) sum += grid(x + i % 5 - 2, y + i / 5 - 2);
    return sum / 25;
  });
}

}  // namespace

void add_memory_kernels(Catalog& catalog) {
  add_sizes(catalog, "kernel.saxpy", Unit::bytes, saxpy);
  add_sizes(catalog, "kernel.blend", Unit::bytes, blend);
  add_sizes(catalog, "kernel.strided", Unit::bytes, strided);
  add_sizes(catalog, "kernel.particles", Unit::bytes, particles);
  add_sizes(catalog, "kernel.gather", Unit::items, gather);
  add_sizes(catalog, "kernel.sparse", Unit::flops, sparse);
  add_sizes(catalog, "kernel.search", Unit::items, search);
  add_sizes(catalog, "kernel.transpose", Unit::bytes, transpose);
  add_sizes(catalog, "kernel.stencil", Unit::bytes, stencil);
  add_sizes(catalog, "kernel.blur", Unit::bytes, blur);
}

}  // namespace tessera::bench
