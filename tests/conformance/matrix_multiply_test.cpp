// Cooperative-matrix multiplies: each type and shape once, then the loops that a compiler may pipeline.
#include <algorithm>
#include <tuple>

#include "conformance/matrices.h"

namespace tessera::conformance {
namespace {

struct Types {
  const ElementType &a, &b, &c;
  bool saturating = false;

  std::string name() const {
    return concat(a.name, "_", b.name, "_", c.name, saturating ? "_saturating" : "");
  }
  std::string defines() const { return define("TA", a.glsl, "TB", b.glsl, "TC", c.glsl); }
};

struct Shape {
  uint32_t m, n, k;

  std::string name() const { return concat(m, "x", n, "x", k); }
  std::string defines() const { return define("M", m, "N", n, "K", k); }
  // 8-bit factors are twice as deep.
  Shape suited_to(const Types& types) const { return {m, n, types.a.bytes == 1 ? 2 * k : k}; }
};

const Types kHalfToFloat{kF16, kF16, kF32}, kHalves{kF16, kF16, kF16}, kBytes{kS8, kS8, kS32};
const Types kAllTypes[] = {kHalfToFloat,
                           kHalves,
                           {kBf16, kBf16, kF32},
                           {kFe4m3, kFe4m3, kF32},
                           {kFe5m2, kFe5m2, kF16},
                           {kF32, kF32, kF32},
                           kBytes,
                           {kU8, kU8, kU32},
                           {kS8, kU8, kS32},
                           {kU8, kS8, kS32},
                           {kS8, kS8, kS32, true},
                           {kU8, kU8, kU32, true}};

void require(const MatrixScope& scope, const Shape& shape, const Types& types) {
  scope.require(
      {shape.m, shape.n, shape.k, types.a.component, types.b.component, types.c.component, types.saturating});
}

int largest_factor(const Types& types) { return types.a.format != nullptr ? 3 : 127; }

// A matrix in a buffer.
struct Placement {
  bool by_columns;
  uint32_t stride;
  size_t batch_stride;

  size_t operator()(uint32_t batch, uint32_t row, uint32_t column) const {
    return batch * batch_stride +
           (by_columns ? size_t{column} * stride + row : size_t{row} * stride + column);
  }
};

double dot(const Numbers& a, Placement in_a, const Numbers& b, Placement in_b, uint32_t depth, uint32_t batch,
           uint32_t row, uint32_t column) {
  double sum = 0;
  for (uint32_t k = 0; k < depth; ++k) sum += a[in_a(batch, row, k)] * b[in_b(batch, k, column)];
  return sum;
}

// C is stored after the multiply, which must have left it alone. The bits of `orders` put matrices by
// columns.
void multiply_once(const MatrixScope& scope, const Shape& shape, const Types& types, unsigned orders) {
  require(scope, shape, types);
  const uint32_t stride = std::max({shape.m, shape.n, shape.k, 16U}) + 16, size = stride * stride;
  auto place = [&](unsigned bit) { return Placement{(orders >> bit & 1) != 0, stride, size}; };
  Numbers a(types.a, size_t{kBatches} * size, largest_factor(types), 1),
      b(types.b, a.values.size(), largest_factor(types), 2);
  Numbers c(types.c, a.values.size(), 50, 3), d(types.c, a.values.size(), 9, 4),
      copy(types.c, a.values.size(), 9, 5);
  const double low = types.c.is_signed ? -0x1p31 : 0, high = low + 0x1p32 - 1;
  if (types.saturating) {
    for (size_t i = 0; i < c.values.size(); i += 3) c.values[i] = i % 2 == 0 ? high - i % 999 : low + i % 999;
    c.bytes = types.c.pack(c.values);
  }
  scope.run(types.defines() + shape.defines() +
                define("ORDERS", orders, "FLAGS",
                       types.saturating ? "gl_MatrixOperandsSaturatingAccumulation" : "0") +
                R"(
    BUFFER(0, TA, a); BUFFER(1, TB, b); BUFFER(2, TC, c); BUFFER(3, TC, d); BUFFER(4, TC, copy);
    layout(push_constant) uniform Push { uint stride; };
    #define PLACE(bit) BATCH * stride * stride, stride, (ORDERS >> bit & 1) != 0 ? COLUMNS : ROWS
    void main() {
      MATRIX(TA, M, K, A) left;
      MATRIX(TB, K, N, B) right;
      MATRIX(TC, M, N, Accumulator) sum;
      coopMatLoad(left, a, PLACE(0));
      coopMatLoad(right, b, PLACE(1));
      coopMatLoad(sum, c, PLACE(2));
      coopMatStore(coopMatMulAdd(left, right, sum, FLAGS), d, PLACE(3));
      coopMatStore(sum, copy, PLACE(2));
    })",
            {a.bytes, b.bytes, c.bytes, d.bytes, copy.bytes}, {.push = {stride}});
  for_each_element(shape.m, shape.n, [&](uint32_t batch, uint32_t row, uint32_t column, size_t) {
    const size_t in_c = place(2)(batch, row, column);
    const double sum = c[in_c] + dot(a, place(0), b, place(1), shape.k, batch, row, column);
    d.expect(place(3)(batch, row, column), types.saturating ? std::clamp(sum, low, high) : sum);
    copy.expect(in_c, c[in_c]);
  });
  d.check();
  copy.check();
}

CASES {
  unsigned orders = 0;
  auto add = [&](MatrixScope scope, Shape given, const Types& types) {
    const Shape shape = given.suited_to(types);
    orders = (orders + 7) % 16;
    add_case(concat("cooperative_matrix.multiply.", scope.name(), ".", shape.name(), ".", types.name()),
             [=, orders = orders] { multiply_once(scope, shape, types, orders); });
  };
  for (const Types& types : kAllTypes) {
    for (const Shape shape : {Shape{16, 16, 16}, {16, 8, 16}, {16, 8, 8}, {8, 8, 8}, {48, 32, 48}})
      add(kSubgroup, shape, types);
    add(kWorkgroup128, {64, 48, 32}, types);
    add(kWorkgroup256, {32, 96, 16}, types);
  }
  for (const Types& types : {kHalfToFloat, kHalves, kBytes}) {
    for (const uint32_t size : {4, 8, 16, 64, 128}) add({size, false}, {16, 16, 16}, types);
    add(kWorkgroup32, {16, 48, 32}, types);
    add(kWorkgroup64, {48, 32, 16}, types);
    add(kWorkgroup128, {96, 16, 48}, types);
    add(kWorkgroup128, {128, 80, 64}, types);
    add(kWorkgroup256, {64, 96, 80}, types);
    add(kWorkgroup256, {128, 32, 128}, types);
  }
  add(kWorkgroup128, {64, 288, 16}, kHalves);
  add(kWorkgroup256, {128, 128, 512}, kHalfToFloat);
}

// One tile of D = A × B in each batch, by a loop over K. The problem may be smaller than the tile.
struct Loop {
  MatrixScope scope;
  Shape tile, problem;
  Types types = kHalfToFloat;
  unsigned orders = 0;
  // Strides are the lines' lengths rounded up to this.
  uint32_t alignment = 16;
  // Uses STEP(k), or LEFT(k) and RIGHT(k), to add to `sum`.
  const char* body = "for (uint k = 0; k < depth; k += K) STEP(k);";
};

void multiply_in_loop(const Loop& loop) {
  require(loop.scope, loop.tile, loop.types);
  const Shape& problem = loop.problem;
  auto place = [&](unsigned bit, uint32_t rows, uint32_t columns) {
    const bool by_columns = (loop.orders >> bit & 1) != 0;
    const uint32_t stride =
        ((by_columns ? rows : columns) + loop.alignment - 1) / loop.alignment * loop.alignment;
    return Placement{by_columns, stride, (size_t{stride} * (by_columns ? columns : rows) + 15) / 16 * 16};
  };
  const Placement in_a = place(0, problem.m, problem.k), in_b = place(1, problem.k, problem.n),
                  in_d = place(2, problem.m, problem.n);
  const int largest = loop.types.c.bytes == 2 ? 1 : largest_factor(loop.types);
  Numbers a(loop.types.a, kBatches * in_a.batch_stride + 16, largest, 1),
      b(loop.types.b, kBatches * in_b.batch_stride + 16, largest, 2);
  Numbers d(loop.types.c, kBatches * in_d.batch_stride + 16, 9, 3);
  const bool is_whole = problem.m == loop.tile.m && problem.n == loop.tile.n && problem.k % loop.tile.k == 0;
  loop.scope.run(loop.types.defines() + loop.tile.defines() +
                     define("ORDERS", loop.orders, "CLAMP", is_whole ? 0 : 1, "BODY", loop.body) + R"(
    BUFFER(0, TA, a); BUFFER(1, TB, b); BUFFER(2, TC, d);
    layout(push_constant) uniform Push { uint height, width, depth, strides[3], batch_strides[3]; };
    #define TILE(i, size0, size1, at0, span0, at1, span1) BATCH * batch_strides[i], sliceTensorLayoutNV(setTensorLayoutStrideNV( \
        setTensorLayoutDimensionNV(createTensorLayoutNV(2, CLAMP), size0, size1), strides[i], 1), at0, span0, at1, span1)
    #define ACCESS(function, matrix, data, i, size0, size1, at0, span0, at1, span1) \
        if ((ORDERS >> i & 1) == 0) function(matrix, data, TILE(i, size0, size1, at0, span0, at1, span1)); \
        else function(matrix, data, TILE(i, size1, size0, at1, span1, at0, span0), createTensorViewNV(2, false, 1, 0))
    #define SUM MATRIX(TC, M, N, Accumulator)
    MATRIX(TA, M, K, A) LEFT(uint k) { MATRIX(TA, M, K, A) m; ACCESS(coopMatLoadTensorNV, m, a, 0, height, depth, 0, M, k, K); return m; }
    MATRIX(TB, K, N, B) RIGHT(uint k) { MATRIX(TB, K, N, B) m; ACCESS(coopMatLoadTensorNV, m, b, 1, depth, width, k, K, 0, N); return m; }
    #define STEP(k) sum = coopMatMulAdd(LEFT(k), RIGHT(k), sum)
    shared uint next;
    void main() {
      SUM sum = SUM(0);
      BODY
      ACCESS(coopMatStoreTensorNV, sum, d, 2, height, width, 0, M, 0, N);
    })",
                 {a.bytes, b.bytes, d.bytes},
                 {.push = {problem.m, problem.n, problem.k, in_a.stride, in_b.stride, in_d.stride,
                           static_cast<uint32_t>(in_a.batch_stride), static_cast<uint32_t>(in_b.batch_stride),
                           static_cast<uint32_t>(in_d.batch_stride)}});
  for_each_element(problem.m, problem.n, [&](uint32_t batch, uint32_t row, uint32_t column, size_t) {
    d.expect(in_d(batch, row, column), dot(a, in_a, b, in_b, problem.k, batch, row, column));
  });
  d.check();
}

void add_loop(const std::string& name, const Loop& loop) {
  add_case(concat("cooperative_matrix.loop.", name, ".", loop.scope.name(), "_", loop.tile.name(), "_",
                  loop.problem.name(), "_", loop.types.name(), "_order", loop.orders),
           [=] { multiply_in_loop(loop); });
}

CASES {
  for (unsigned orders = 0; orders < 8; ++orders) {
    add_loop("whole", {kWorkgroup128, {64, 64, 64}, {64, 64, 64 * (orders + 2)}, kHalfToFloat, orders});
    add_loop("ragged", {kWorkgroup256, {64, 64, 32}, {56, 40, 200}, kHalves, orders});
    add_loop("odd",
             {kWorkgroup128, {32, 48, 32}, {29, 41, 131}, kHalfToFloat, orders, orders % 2 == 0 ? 1U : 16U});
    add_loop("bytes", {kWorkgroup128, {64, 32, 64}, {64, 32, 448}, kBytes, orders});
  }
  for (const uint32_t depth : {16, 64, 112, 400})
    add_loop("shallow", {kWorkgroup128, {64, 32, 16}, {64, 32, depth}, kHalfToFloat, depth / 16 % 4});
  add_loop("large", {kWorkgroup256, {128, 256, 64}, {128, 256, 320}, kHalfToFloat, 2});
  add_loop("large", {kWorkgroup256, {256, 128, 32}, {250, 120, 168}, {kBf16, kBf16, kF32}, 1});
  add_loop("large", {kWorkgroup256, {128, 256, 128}, {128, 256, 384}, kHalves, 4});
  add_loop("bytes", {kWorkgroup256, {128, 64, 32}, {100, 48, 336}, {kFe4m3, kFe4m3, kF32}, 2});
  add_loop("odd", {kWorkgroup128, {64, 32, 64}, {61, 30, 203}, kBytes, 2, 1});
  for (const unsigned orders : {0, 3})
    add_loop("padded", {kWorkgroup128, {192, 80, 96}, {192, 80, 384}, kHalfToFloat, orders});
  add_loop("spilled", {kWorkgroup128, {128, 256, 16}, {128, 256, 80}});
  add_loop("whole", {kSubgroup, {32, 32, 16}, {32, 32, 80}, kHalfToFloat, 1});
  add_loop("odd", {kSubgroup, {16, 32, 32}, {13, 27, 75}, kBytes, 4, 1});

  const std::pair<const char*, const char*> kBodies[] = {
      {"bottom_test", "uint k = 0; do { STEP(k); k += K; } while (k < depth);"},
      {"backwards", "for (int k = int(depth) - K; k >= 0; k -= K) STEP(k);"},
      {"straight",
       "STEP(0); STEP(K); STEP(2 * K); STEP(3 * K); STEP(4 * K); STEP(5 * K); STEP(6 * K); STEP(7 * K); "
       "STEP(8 * K); STEP(9 * K); STEP(10 * K);"},
      {"unrolled",
       "uint k = 0; for (; k + 3 * K <= depth; k += 3 * K) { STEP(k); STEP(k + K); STEP(k + 2 * K); } for (; "
       "k < depth; k += K) STEP(k);"},
      {"nested",
       "uint k = 0; for (uint i = 0; i < depth / (4 * K); ++i) { barrier(); [[dont_unroll]] for (uint j = 0; "
       "j < 4; ++j, k += K) STEP(k); } for (; k < depth; k += K) STEP(k);"},
      {"exit_midway", "for (uint k = 0;; k += 2 * K) { STEP(k); if (k + K >= depth) break; STEP(k + K); }"},
      {"two_sums",
       "SUM other = SUM(0); for (uint k = K; k < depth; k += 2 * K) { STEP(k); other = coopMatMulAdd(LEFT(k "
       "+ K), RIGHT(k + K), other); } STEP(0); sum += other;"},
      {"fresh_sums", "for (uint k = 0; k < depth; k += K) sum += coopMatMulAdd(LEFT(k), RIGHT(k), SUM(0));"},
      {"skipping",
       "for (uint pass = 0; pass < 2; ++pass) for (uint k = 0; k < depth; k += K) { if (k / K % 2 == pass) "
       "continue; STEP(k); }"},
      {"equal_arms", "for (uint k = 0; k < depth; k += K) if (k < height) STEP(k); else STEP(k);"},
      {"uniform_unprovably",
       "uint end = depth + gl_LocalInvocationIndex / (height * 64); for (uint k = 0; k < end; k += K) if (k "
       "+ end > 0) STEP(k);"},
      {"end_unprovably_uniform",
       "for (uint k = 0; k < depth + gl_LocalInvocationIndex / (height * 64); k += K) STEP(k);"},
      {"computed", "for (uint k = 0; k < depth; k += K) sum = coopMatMulAdd(-LEFT(k), -RIGHT(k), sum);"},
      {"carried",
       "MATRIX(TA, M, K, A) left = LEFT(0); for (uint k = 0; k < depth; k += K) { sum = coopMatMulAdd(left, "
       "RIGHT(k), sum); if (k + K < depth) left = LEFT(k + K); }"},
      {"invariant",
       "MATRIX(TA, M, K, A) left = LEFT(0); sum = -coopMatMulAdd(left, RIGHT(0), sum) * TC(depth / K); "
       "for (uint k = 0; k < depth; k += K) { STEP(k); sum = coopMatMulAdd(left, RIGHT(0), sum); }"},
      {"position_in_memory",
       "for (uint k = 0; k < depth; k = next) { STEP(k); barrier(); if (gl_LocalInvocationIndex == 0) next = "
       "k + K; barrier(); }"},
      // Each iteration negates the next tile of A in memory; a load issued too early would see the old sign.
      {"own_stores",
       "for (uint k = 0; k < depth; k += K) { MATRIX(TA, M, K, A) left = LEFT(k); sum = coopMatMulAdd(left, "
       "RIGHT(k), k == 0 ? sum : -sum); "
       "if (k != 0) sum = -sum; if (k + K < depth) { left = -LEFT(k + K); memoryBarrierBuffer(); barrier(); "
       "ACCESS(coopMatStoreTensorNV, left, a, 0, height, depth, 0, M, k + K, K); } memoryBarrierBuffer(); "
       "barrier(); }"},
  };
  for (const auto& [name, body] : kBodies) {
    if (std::string_view(name) == "two_sums")
      add_loop(name, {kWorkgroup128, {64, 256, 16}, {64, 256, 48}, kHalfToFloat, 0, 16, body});
    add_loop(name, {kWorkgroup128, {64, 32, 32}, {64, 32, 352}, kHalfToFloat, 2, 16, body});
    add_loop(name, {kWorkgroup256, {32, 32, 16}, {32, 32, 176}, kHalfToFloat, 1, 16, body});
  }
}

// A is in blocks of 32 bytes after a scale, which is multiplied by a number that the loop keeps in shared
// memory.
void multiply_blocks(const MatrixScope& scope, Shape tile, Shape problem, uint32_t unrolled) {
  require(scope, tile, kHalfToFloat);
  constexpr uint32_t kBlockBytes = 34;
  const uint32_t blocks = problem.k / 32;
  Numbers a(kS8, size_t{kBatches} * problem.m * blocks * kBlockBytes, 3, 1),
      b(kF16, size_t{problem.n} * problem.k, 3, 2);
  Numbers d(kF32, size_t{kBatches} * problem.m * problem.n, 9, 3);
  scope.run(tile.defines() + define("UNROLLED", unrolled, "CLAMP", problem.m == tile.m ? 0 : 1) + R"(
    BUFFER(0, int8_t, a); BUFFER(1, float16_t, b); BUFFER(2, float, d);
    layout(push_constant) uniform Push { uint height, depth; };
    layout(buffer_reference, scalar, buffer_reference_align = 2) buffer Block { i8vec2 scale; int16_t pairs[16]; };
    shared int weight;
    float16_t decode(const in Block block, const in uint coordinate[2], const in uint within[2]) {
      return float16_t(int(unpack8(block.pairs[within[1] / 2])[within[1] % 2]) * block.scale.y * weight);
    }
    void main() {
      tensorLayoutNV<2, CLAMP> left = setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(createTensorLayoutNV(2, CLAMP), 1, 32), height, depth);
      tensorLayoutNV<2> right = setTensorLayoutDimensionNV(createTensorLayoutNV(2), N, depth & ~7);
      MATRIX(float, M, N, Accumulator) sum = MATRIX(float, M, N, Accumulator)(0);
      for (uint i = 0; i < depth / (UNROLLED * K); ++i) {
        barrier();
        if (gl_LocalInvocationIndex == 0) weight = int(i % 3) + 1;
        barrier();
        [[unroll]] for (uint j = 0; j < UNROLLED; ++j) {
          MATRIX(float16_t, M, K, A) rows;
          MATRIX(float16_t, K, N, B) columns;
          uint k = (i * UNROLLED + j) * K;
          coopMatLoadTensorNV(rows, a, BATCH * height * (depth / 32) * 34, sliceTensorLayoutNV(left, 0, M, k, K), decode);
          coopMatLoadTensorNV(columns, b, 0, sliceTensorLayoutNV(right, 0, N, k, K), createTensorViewNV(2, false, 1, 0));
          sum = coopMatMulAdd(rows, columns, sum);
        }
      }
      coopMatStoreTensorNV(sum, d, BATCH * height * N, sliceTensorLayoutNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, 1), height, N), 0, M, 0, N));
    })",
            {a.bytes, b.bytes, d.bytes}, {.push = {problem.m, problem.k}});
  for_each_element(problem.m, problem.n, [&](uint32_t batch, uint32_t row, uint32_t column, size_t index) {
    double sum = 0;
    for (uint32_t k = 0; k < problem.k; ++k) {
      const size_t block = ((size_t{batch} * problem.m + row) * blocks + k / 32) * kBlockBytes;
      sum += a[block + 2 + k % 32] * a[block + 1] * (k / (unrolled * tile.k) % 3 + 1) *
             b[column * problem.k + k];
    }
    d.expect(index, sum);
  });
  d.check();
}

CASES {
  for (const uint32_t unrolled : {1, 3}) {
    auto add = [&](MatrixScope scope, Shape tile, uint32_t rows) {
      add_case(concat("cooperative_matrix.loop.blocks.", scope.name(), "_", tile.name(), "_", rows,
                      "_rows_by_", unrolled),
               [=] {
                 multiply_blocks(scope, tile, {rows, tile.n, 768}, unrolled);
               });
    };
    add(kWorkgroup128, {64, 32, 64}, 64);
    add(kWorkgroup256, {128, 32, 64}, 100);
    add(kWorkgroup256, {32, 32, 128}, 32);
  }
}

// O = relu(Q × Kᵀ - its rows' maxima + 20) × V, summed over blocks of keys, as attention chains its
// multiplies.
void attend(const MatrixScope& scope, uint32_t queries, uint32_t head) {
  constexpr uint32_t kKeys = 96, kBlock = 32;
  scope.require(queries, kBlock, head);
  Numbers q(kF16, size_t{kBatches} * queries * head, 2, 1), k(kF16, size_t{kKeys} * head, 2, 2),
      v(kF16, k.values.size(), 3, 3);
  Numbers o(kF32, q.values.size(), 9, 4);
  scope.run(define("M", queries, "H", head, "N", kBlock) + R"(
    BUFFER(0, float16_t, q); BUFFER(1, float16_t, k); BUFFER(2, float16_t, v); BUFFER(3, float, o);
    layout(push_constant) uniform Push { uint keys; };
    float larger(const in float x, const in float y) { return max(x, y); }
    float rectify(const in uint row, const in uint column, const in float x, const in float top) { return max(x - top + 20, 0); }
    void main() {
      MATRIX(float16_t, M, H, A) query;
      coopMatLoad(query, q, BATCH * M * H, H, ROWS);
      MATRIX(float, M, H, Accumulator) sum = MATRIX(float, M, H, Accumulator)(0);
      for (uint key = 0; key < keys; key += N) {
        MATRIX(float16_t, H, N, B) keys_t;
        MATRIX(float16_t, N, H, B) values;
        MATRIX(float, M, N, Accumulator) scores = MATRIX(float, M, N, Accumulator)(0), top;
        coopMatLoad(keys_t, k, key * H, H, COLUMNS);
        scores = coopMatMulAdd(query, keys_t, scores);
        coopMatReduceNV(top, scores, gl_CooperativeMatrixReduceRowNV, larger);
        coopMatPerElementNV(scores, scores, rectify, top);
        coopMatLoad(values, v, key * H, H, ROWS);
        sum = coopMatMulAdd(MATRIX(float16_t, M, N, A)(scores), values, sum);
      }
      coopMatStore(sum, o, BATCH * M * H, H, ROWS);
    })",
            {q.bytes, k.bytes, v.bytes, o.bytes}, {.push = {kKeys}});
  std::ranges::fill(o.values, 0);
  for (uint32_t row = 0; row < kBatches * queries; ++row) {
    std::vector<double> scores;
    for (uint32_t key = 0; key < kKeys; ++key)
      scores.push_back(dot(q, {false, head, 0}, k, {true, head, 0}, head, 0, row, key));
    for (uint32_t key = 0; key < kKeys; ++key) {
      const auto block = scores.begin() + key / kBlock * kBlock;
      const double weight = std::max(scores[key] - *std::max_element(block, block + kBlock) + 20, 0.0);
      for (uint32_t i = 0; i < head; ++i) o.values[row * head + i] += weight * v[key * head + i];
    }
  }
  o.check();
}

CASES {
  for (const auto& [scope, queries, head] : {std::tuple{kSubgroup, 16, 32},
                                             {kWorkgroup128, 64, 80},
                                             {kWorkgroup128, 32, 48},
                                             {kWorkgroup256, 128, 64},
                                             {kWorkgroup256, 64, 64}}) {
    add_case(concat("cooperative_matrix.attention.", scope.name(), "_", queries, "x", head),
             [scope = scope, queries = queries, head = head] { attend(scope, queries, head); });
  }
}

}  // namespace
}  // namespace tessera::conformance
