// Kernels from running neural networks, without cooperative matrices.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

constexpr uint32_t kBlock = 32;

void expect_products(Workload& work, const Buffer& result, const std::vector<float>& x,
                     FunctionRef<double(size_t)> weight) {
  const auto row_sum = [&](size_t row) {
    double sum = 0;
    for (size_t column = 0; column < x.size(); ++column) sum += weight(row * x.size() + column) * x[column];
    return sum;
  };
  work.amount = 2 * std::pow(x.size(), 2);
  work.expect(result, kF32, row_sum, {0.05});
}

void matvec_q8(Workload& work, uint32_t side) {
  const size_t count = size_t{side} * side;
  const RandomElements scales(kF16, 1), weights(kS8, 2);
  const std::vector<std::byte> scale_bytes = scales.bytes(count / kBlock),
                               weight_bytes = weights.bytes(count);
  std::vector<std::byte> blocks(scale_bytes.size() + weight_bytes.size());
  for (size_t block = 0; block < count / kBlock; ++block) {
    std::memcpy(&blocks[block * (kBlock + 2)], &scale_bytes[block * 2], 2);
    std::memcpy(&blocks[block * (kBlock + 2) + 2], &weight_bytes[block * kBlock], kBlock);
  }
  const std::vector<float> x = random_floats(side, 3);
  const Buffer& result = work.output(side * sizeof(float));
  work.add({"matvec_q8", {work.input(blocks), work.input(x), result}, {side}, {side}});
  expect_products(work, result, x, [&](size_t i) { return scales[i / kBlock] * weights[i]; });
}

void matvec_q4(Workload& work, uint32_t side) {
  const size_t count = size_t{side} * side;
  const RandomElements scales(kF16, 1);
  const std::vector<uint32_t> words = random_words(count / 8, 2);
  const std::vector<float> x = random_floats(side, 3);
  const Buffer& result = work.output(side * sizeof(float));
  work.add({"matvec_q4",
            {work.input(words), work.input(scales.bytes(count / kBlock)), work.input(x), result},
            {side},
            {side}});
  expect_products(work, result, x,
                  [&](size_t i) { return scales[i / kBlock] * ((words[i / 8] >> i % 8 * 4 & 15) - 8.0); });
}

void softmax(Workload& work, uint32_t side) {
  const std::vector<float> x = random_floats(size_t{side} * side, 1, -4, 4);
  const Buffer& result = work.output(x.size() * sizeof(float));
  work.add({"softmax", {work.input(x), result}, {side}, {side}});
  work.amount = 8.0 * side * side;
  const auto probability = [&](size_t i) {
    double sum = 0;
    for (size_t column = 0; column < side; ++column) sum += std::exp(x[i / side * side + column]);
    return std::exp(x[i]) / sum;
  };
  work.expect(result, kF32, probability, {0, 1e-4});
}

void normalize(Workload& work, uint32_t side) {
  const size_t count = size_t{side} * side;
  const RandomElements x(kF16, 1), weights(kF16, 2);
  const Buffer& result = work.output(count * kF16.bytes);
  work.add(
      {"normalize", {work.input(x.bytes(count)), work.input(weights.bytes(side)), result}, {side}, {side}});
  work.amount = 4.0 * side * side;
  const auto scaled = [&](size_t i) {
    double squares = 0;
    for (size_t column = 0; column < side; ++column) squares += std::pow(x[i / side * side + column], 2);
    return x[i] / std::sqrt(squares / side) * weights[i % side];
  };
  work.expect(result, kF16, scaled, {1e-4, 4e-3});
}

void attention(Workload& work, uint32_t side) {
  constexpr size_t kHead = 32;
  const uint32_t length = std::min(side / 2, 1024u), rows = side == 4096 ? 65536 : length;
  const std::vector<float> queries = random_floats(rows * kHead, 1), keys = random_floats(length * kHead, 2),
                           values = random_floats(length * kHead, 3);
  const Buffer& result = work.output(queries.size() * sizeof(float));
  work.add({"attention",
            {work.input(queries), work.input(keys), work.input(values), result},
            {rows / 64},
            {length}});
  work.amount = 4.0 * rows * length * kHead;
  const auto attend = [&](size_t i) {
    double sum = 0, total = 0;
    for (size_t key = 0; key < keys.size(); key += kHead) {
      double score = 0;
      for (size_t d = 0; d < kHead; ++d) score += queries[i / kHead * kHead + d] * keys[key + d];
      sum += std::exp(score) * values[key + i % kHead];
      total += std::exp(score);
    }
    return sum / total;
  };
  work.expect(result, kF32, attend, {1e-4});
}

}  // namespace

void add_inference_kernels(Catalog& catalog) {
  add_sizes(catalog, "kernel.matvec_q8", Unit::flops, matvec_q8);
  add_sizes(catalog, "kernel.matvec_q4", Unit::flops, matvec_q4);
  add_sizes(catalog, "kernel.softmax", Unit::bytes, softmax);
  add_sizes(catalog, "kernel.normalize", Unit::bytes, normalize);
  add_sizes(catalog, "kernel.attention", Unit::flops, attention);
}

}  // namespace tessera::bench
