// Kernels whose cost lies in arithmetic.
#include <cmath>
#include <utility>

#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

void sgemm(Workload& work, const char* shader, uint32_t side, uint32_t tile) {
  const size_t count = size_t{side} * side;
  const std::vector<float> a = random_floats(count, 1), b = random_floats(count, 2);
  const Buffer& c = work.output(count * sizeof(float));
  work.add({shader, {work.input(a), work.input(b), c}, {side / tile, side / tile}, {side}});
  work.amount = 2 * std::pow(side, 3);
  const auto product = [&](size_t i) {
    double sum = 0;
    for (size_t k = 0; k < side; ++k) sum += a[i / side * side + k] * b[k * side + i % side];
    return sum;
  };
  work.expect(c, kF32, product, {1e-3});
}

// The work is cubic, so the three sizes are 128, 512 and 2048.
uint32_t matrix_side(uint32_t side) { return side == 2048 ? 512 : side / 2; }

void options(Workload& work, uint32_t side) {
  constexpr float kRate = 0.02f, kVolatility = 0.3f;
  const uint32_t count = side * side;
  const std::vector<float> spots = random_floats(count, 1, 5, 30), strikes = random_floats(count, 2, 1, 100),
                           terms = random_floats(count, 3, 0.25, 10);
  const Buffer& prices = work.output(count * sizeof(float));
  work.add({"options",
            {work.input(spots), work.input(strikes), work.input(terms), prices},
            {count / 128},
            {kRate, kVolatility}});
  work.amount = count;
  const auto price = [&](size_t i) {
    const auto normal = [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; };
    const double term = terms[i], spread = kVolatility * std::sqrt(term);
    const double d = (std::log(spots[i] / strikes[i]) + kRate * term) / spread + spread / 2;
    return spots[i] * normal(d) - strikes[i] * std::exp(-kRate * term) * normal(d - spread);
  };
  work.expect(prices, kF32, price, {1e-3});
}

void waves(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const std::vector<float> phases = random_floats(count, 1);
  const Buffer& result = work.output(count * sizeof(float));
  work.add({"waves", {work.input(phases), result}, {count / 256}});
  work.amount = count;
  const auto wave = [&](size_t i) {
    double sum = 0;
    for (const double k : {1, 2, 3})
      sum += std::sin(k * phases[i]) * std::pow(1.5 + std::cos(phases[i]), -k / 2);
    return std::tanh(sum);
  };
  work.expect(result, kF32, wave, {2e-3});
}

void bodies(Workload& work, uint32_t side) {
  const uint32_t count = side == 4096 ? 65536 : side * 2;
  const std::vector<float> x = random_floats(size_t{count} * 4, 1, 0, 4);
  const Buffer& accelerations = work.output(x.size() * sizeof(float));
  work.add({"bodies", {work.input(x), accelerations}, {count / 128}, {count}});
  work.amount = 1.0 * count * count;
  const auto acceleration = [&](size_t i) {
    double sum = 0;
    for (size_t other = 0; other < x.size() && i % 4 < 3; other += 4) {
      const auto toward = [&](size_t axis) -> double { return x[other + axis] - x[i / 4 * 4 + axis]; };
      const double squared = toward(0) * toward(0) + toward(1) * toward(1) + toward(2) * toward(2) + 0.25;
      sum += toward(i % 4) * x[other + 3] / (squared * std::sqrt(squared));
    }
    return sum;
  };
  work.expect(accelerations, kF32, acceleration, {1e-5 * count});
}

void mandelbrot(Workload& work, uint32_t size) {
  const uint32_t side = size / 2;
  const float pixel = 2.5f / static_cast<float>(side);
  const Buffer& counts = work.output(sizeof(uint32_t) * side * side);
  work.add({"mandelbrot", {counts}, {side / 8, side / 8}, {side, pixel}});
  work.amount = side * side;
  work.expect(counts, kU32, [&](size_t i) {
    const size_t row = i / side, column = i % side;
    const float cx = static_cast<float>(column) * pixel - 2, cy = static_cast<float>(row) * pixel - 1.25f;
    int count = 0;
    for (float x = 0, y = 0; count < 128 && x * x + y * y <= 4; ++count) {
      y = 2 * std::exchange(x, x * x - y * y + cx) * y + cy;
    }
    return count;
  });
}

void hash64(Workload& work, uint32_t side) {
  const uint32_t count = side * side;
  const Buffer& hashes = work.output(count * sizeof(uint32_t));
  work.add({"hash64", {hashes}, {count / 256}});
  work.amount = count;
  work.expect(hashes, kU32, [](uint64_t state) {
    for (int i = 0; i < 8; ++i) {
      state += 0x9e3779b97f4a7c15;
      state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
      state = (state ^ state >> 27) * 0x94d049bb133111eb;
      state ^= state >> 31;
    }
    return state >> 32;
  });
}

}  // namespace

void add_arithmetic_kernels(Catalog& catalog) {
  add_sizes(catalog, "kernel.sgemm_tiled", Unit::flops,
            [](Workload& work, uint32_t side) { sgemm(work, "sgemm_tiled", matrix_side(side), 16); });
  add_sizes(catalog, "kernel.sgemm_blocked", Unit::flops,
            [](Workload& work, uint32_t side) { sgemm(work, "sgemm_blocked", matrix_side(side), 64); });
  add_sizes(catalog, "kernel.options", Unit::items, options);
  add_sizes(catalog, "kernel.waves", Unit::items, waves);
  add_sizes(catalog, "kernel.bodies", Unit::items, bodies);
  add_sizes(catalog, "kernel.mandelbrot", Unit::items, mandelbrot);
  add_sizes(catalog, "kernel.hash64", Unit::items, hash64);
}

}  // namespace tessera::bench
