// Every operation on cooperative matrices but the multiply and tensor addressing.
#include <algorithm>

#include "conformance/matrices.h"

namespace tessera::conformance {
namespace {

struct Size {
  MatrixScope scope;
  uint32_t rows, columns;
};

// Several tiles in both directions, and one of the least.
constexpr Size kSizes[] = {{kSubgroup, 16, 16},     {kSubgroup, 64, 48},     {{8, false}, 32, 16},
                           {{128, false}, 16, 32},  {kWorkgroup64, 48, 32},  {kWorkgroup128, 64, 48},
                           {kWorkgroup256, 32, 96}, {kWorkgroup256, 192, 64}};

// The two inputs of one batch.
struct Inputs {
  const Numbers &first, &second;
  uint32_t batch, rows, columns;

  double x(uint32_t row, uint32_t column) const {
    return first[(size_t{batch} * rows + row) * columns + column];
  }
  double y(uint32_t row, uint32_t column) const {
    return second[(size_t{batch} * rows + row) * columns + column];
  }
  double sum(uint32_t top, uint32_t left, uint32_t height, uint32_t width) const {
    double total = 0;
    for (uint32_t i = 0; i < height * width; ++i) total += x(top + i / width, left + i % width);
    return total;
  }
};

// The code makes `r`, of type OUT, from `x` and `y`, of type IN.
struct Operation {
  std::string name, code;
  double (*expected)(const Inputs&, uint32_t row, uint32_t column);
  const ElementType *from = &kF32, *to = &kF32;
  std::string use = "Accumulator", result_use = "Accumulator";
  // 0 keeps the input's.
  uint32_t rows = 0, columns = 0;
};

void apply(const Size& size, const Operation& operation) {
  size.scope.require(size.rows, size.columns, 16);
  const uint32_t rows = operation.rows != 0 ? operation.rows : size.rows,
                 columns = operation.columns != 0 ? operation.columns : size.columns;
  Numbers x(*operation.from, size_t{kBatches} * size.rows * size.columns, 7, 1),
      y(*operation.from, x.values.size(), 7, 2);
  Numbers result(*operation.to, size_t{kBatches} * rows * columns, 7, 3);
  size.scope.run(define("T", operation.from->glsl, "U", operation.to->glsl, "M", size.rows, "N", size.columns,
                        "CODE", operation.code, "IN", concat("MATRIX(T, M, N, ", operation.use, ")"), "RM",
                        rows, "RN", columns, "OUT", concat("MATRIX(U, RM, RN, ", operation.result_use, ")")) +
                     R"(
    BUFFER(0, T, xs); BUFFER(1, T, ys); BUFFER(2, U, results);
    layout(push_constant) uniform Push { uint zero, one; };
    shared T staging[2 * M * N <= 8192 ? 2 * M * N : 1];
    struct Pair { uint tag; IN matrices[2]; };
    IN kept;
    void exchange(inout IN first, inout IN second) { IN other = first; first = second; second = other; }
    float add(const in float a, const in float b) { return a + b; }
    float16_t add_halves(const in float16_t a, const in float16_t b) { return a + b; }
    float place(const in uint row, const in uint column, const in float a, const in float b, const in uint scale) {
      return row > column ? a * b : float(row * scale + 2 * column);
    }
    void main() {
      IN x, y;
      OUT r;
      coopMatLoad(x, xs, BATCH * M * N, N, ROWS);
      coopMatLoad(y, ys, BATCH * M * N, N, ROWS);
      CODE
      coopMatStore(r, results, BATCH * RM * RN, RN, ROWS);
    })",
                 {x.bytes, y.bytes, result.bytes}, {.push = {0U, 1U}});
  for_each_element(rows, columns, [&](uint32_t batch, uint32_t row, uint32_t column, size_t index) {
    result.expect(index, operation.expected({x, y, batch, size.rows, size.columns}, row, column));
  });
  result.check();
}

void add_operation(Size size, const Operation& operation) {
  // 8-bit factors are twice as deep.
  uint32_t& depth = operation.result_use == "A" ? size.columns : size.rows;
  if (std::min(operation.from->bytes, operation.to->bytes) == 1 && depth % 32 != 0) depth *= 2;
  add_case(concat("cooperative_matrix.", operation.name, ".", size.scope.name(), "_", size.rows, "x",
                  size.columns, "_", operation.from->name,
                  operation.use[0] == 'A' && operation.use.size() > 1 ? "" : operation.use, "_",
                  operation.to->name),
           [=] { apply(size, operation); });
}

#define IS(expression)                                                                       \
  [](const Inputs& in, [[maybe_unused]] uint32_t r, [[maybe_unused]] uint32_t c) -> double { \
    return expression;                                                                       \
  }
constexpr auto kSame = IS(in.x(r, c));

// Each operation meets every size, with the types and uses taken in turn.
CASES {
  const Operation operations[] = {
      {"arithmetic", "r = (x * y - x) * T(3) + -y + IN(2);",
       IS((in.x(r, c) * in.y(r, c) - in.x(r, c)) * 3 - in.y(r, c) + 2)},
      {"elements", "r = x; for (int i = 0; i < x.length(); ++i) r[i] = T(x[i] * y[i]);",
       IS(in.x(r, c) * in.y(r, c))},
      {"run_time_index", "r = y; for (uint i = zero; i < x.length(); i += one) r[i] = T(r[i] + x[i]);",
       IS(in.x(r, c) + in.y(r, c))},
      {"divergent_index",
       "r = y; for (uint i = 0; i < x.length(); ++i) { uint j = (i + gl_LocalInvocationIndex) % x.length(); "
       "if (x[j] > y[j]) r[j] = x[j]; }",
       IS(std::max(in.x(r, c), in.y(r, c)))},
      {"aggregates",
       "Pair pair; pair.tag = one; pair.matrices[zero] = x; pair.matrices[one] = y; kept = "
       "pair.matrices[pair.tag]; r = kept + pair.matrices[0] * T(2);",
       IS(in.y(r, c) + 2 * in.x(r, c))},
      {"control_flow",
       "for (uint i = 0; i < 2 + one; ++i) { exchange(x, y); if (i == one) x += y; } if (zero == 0) r = y; "
       "else r = x;",
       IS(in.x(r, c) + in.y(r, c))},
  };
  const std::pair<const ElementType*, const char*> kinds[] = {
      {&kF16, "A"},           {&kS8, "B"},  {&kF32, "Accumulator"}, {&kU8, "A"},
      {&kS32, "Accumulator"}, {&kF16, "B"}, {&kF16, "Accumulator"}};
  unsigned turn = 0;
  for (Operation operation : operations) {
    for (const Size& size : kSizes) {
      const auto [type, use] = kinds[turn++ % std::size(kinds)];
      operation.from = operation.to = type;
      operation.use = operation.result_use = use;
      add_operation(size, operation);
    }
  }
}

CASES {
  using Conversion = std::pair<const ElementType*, const ElementType*>;
  const Conversion of_factors[] = {{&kF16, &kS8},    {&kS8, &kF16},   {&kU8, &kF16},  {&kFe4m3, &kF16},
                                   {&kF16, &kFe5m2}, {&kBf16, &kF16}, {&kF16, &kBf16}};
  const Conversion of_sums[] = {
      {&kF32, &kF16}, {&kF16, &kF16}, {&kS32, &kS8}, {&kF32, &kBf16}, {&kF32, &kFe4m3}};
  unsigned turn = 0;
  for (const Size& size : kSizes) {
    for (const char* use : {"A", "B"}) {
      const Conversion factor = of_factors[++turn % std::size(of_factors)],
                       sum = of_sums[turn % std::size(of_sums)];
      add_operation(size, {"convert", "r = OUT(x);", kSame, factor.first, factor.second, use, use});
      add_operation(size, {concat("convert_to_", use), "r = OUT(x);", kSame, sum.first, sum.second,
                           "Accumulator", use});
    }
    add_operation(size, {"convert", "r = OUT(x);", kSame, &kF32, &kF16});
    add_operation(size, {"convert", "r = OUT(x);", kSame, &kF16, &kS32});
    add_operation(size, {"transpose", "coopMatTransposeNV(r, x);", IS(in.x(c, r)), &kF16, &kF16,
                         "Accumulator", "B", size.columns, size.rows});
    add_operation(size, {"bitcast", "r = OUT(x);", kSame, &kS32, &kU32});
    add_operation(size, {"per_element", "coopMatPerElementNV(r, x, place, y, 3 * one);",
                         IS(r > c ? in.x(r, c) * in.y(r, c) : 3 * r + 2 * c)});
    if (size.rows * size.columns > 4096) continue;
    for (const char* use : {"A", "Accumulator"}) {
      add_operation(size, {"shared_memory",
                           "coopMatStore(x, staging, BATCH * M * N, M, COLUMNS); barrier(); coopMatLoad(r, "
                           "staging, BATCH * M * N, M, ROWS);",
                           IS(in.x(c, r)), &kF16, &kF16, use, "B", size.columns, size.rows});
    }
  }
}

CASES {
  for (const Size& size : kSizes) {
    auto reduce = [](const char* mask, const char* function = "add") {
      return concat("coopMatReduceNV(r, x, gl_CooperativeMatrixReduce", mask, "NV, ", function, ");");
    };
    auto add = [&](Operation operation, uint32_t rows, uint32_t columns) {
      operation.rows = rows;
      operation.columns = columns;
      add_operation(size, operation);
    };
    add({"reduce.rows", reduce("Row"), IS(in.sum(r, 0, 1, in.columns))}, 0, 0);
    add({"reduce.rows_resized", reduce("Row", "add_halves"), IS(in.sum(r, 0, 1, in.columns)), &kF16, &kF16},
        0, 32);
    add({"reduce.columns", reduce("Column"), IS(in.sum(0, c, in.rows, 1))}, 0, 0);
    add({"reduce.columns_resized", reduce("Column"), IS(in.sum(0, c, in.rows, 1))}, 96, 0);
    add({"reduce.all", reduce("RowAndColumn"), IS(in.sum(0, 0, in.rows, in.columns))}, 32, 64);
  }
  for (const Size& size : {Size{kSubgroup, 32, 96}, {kWorkgroup128, 64, 96}, {kWorkgroup256, 128, 64}}) {
    add_operation(size, {"reduce.squares", "coopMatReduceNV(r, x, gl_CooperativeMatrixReduce2x2NV, add);",
                         IS(in.sum(2 * r, 2 * c, 2, 2)), &kF32, &kF32, "Accumulator", "Accumulator",
                         size.rows / 2, size.columns / 2});
  }
}

CASES {
  for (const Size& size : kSizes) {
    add_case(concat("cooperative_matrix.length.", size.scope.name(), "_", size.rows, "x", size.columns), [=] {
      size.scope.require(size.rows, size.columns, 16);
      std::vector<uint32_t> lengths(2);
      size.scope.run(define("M", size.rows, "N", size.columns) + R"(
        BUFFER(0, uint, lengths);
        void main() {
          MATRIX(float16_t, M, N, Accumulator) halves;
          MATRIX(float, M, N, Accumulator) floats;
          lengths[0] = halves.length();
          lengths[1] = floats.length();
        })",
                     {lengths});
      expect_equal(lengths, std::vector(2, size.rows * size.columns / size.scope.invocations));
    });
  }
}

// Offsets and strides count the pointer's elements, not the matrix's.
CASE("cooperative_matrix.pointer_of_another_type") {
  kSubgroup.require(16, 16, 16);
  Numbers from(kF16, size_t{kBatches} * 16 * 24, 99, 1), to(kF16, size_t{kBatches} * 16 * 16, 9, 2);
  kSubgroup.run(R"(
    BUFFER(0, uvec4, from); BUFFER(1, uint, to);
    void main() {
      MATRIX(float16_t, 16, 16, B) matrix;
      coopMatLoad(matrix, from, BATCH * 48 + 1, 3, ROWS);
      coopMatStore(matrix, to, BATCH * 128, 8, COLUMNS);
    })",
                {from.bytes, to.bytes});
  for_each_element(16, 16, [&](uint32_t batch, uint32_t row, uint32_t column, size_t index) {
    to.expect(index, from[(batch * 16 + column) * 24 + 8 + row]);
  });
  to.check();
}

CASES {
  for (const MatrixScope& scope : {kSubgroup, kWorkgroup128}) {
    add_case("cooperative_matrix.robust_access." + scope.name(), [=] {
      scope.require(64, 16, 16);
      device().require("cooperativeMatrixRobustBufferAccess");
      // The second batch's A is cut off after 5 rows, and its result after 9.
      Numbers a(kF16, size_t{69} * 16, 5, 1), d(kF32, size_t{73} * 16, 9, 2);
      scope.run(R"(
        BUFFER(0, float16_t, a); BUFFER(1, float, d);
        void main() {
          MATRIX(float16_t, 64, 16, A) left;
          coopMatLoad(left, a, BATCH * 1024, 16, ROWS);
          coopMatStore(coopMatMulAdd(left, MATRIX(float16_t, 16, 16, B)(2), MATRIX(float, 64, 16, Accumulator)(1)), d, BATCH * 1024, 16, ROWS);
        })",
                {a.bytes, d.bytes}, {.robust = true});
      for (size_t i = 0; i < d.values.size(); ++i) {
        d.values[i] = 1;
        for (size_t k = 0; k < 16 && i < a.values.size(); ++k) d.values[i] += 2 * a[i / 16 * 16 + k];
      }
      d.check();
    });
  }
}

}  // namespace
}  // namespace tessera::conformance
