// What the cooperative-matrix cases share: scopes, and arrays of numbers in any element type.
#pragma once

#include <string>
#include <vector>

#include "conformance/harness.h"

namespace tessera::conformance {

// Every case runs this many independent copies of its work, one in each subgroup or workgroup.
inline constexpr uint32_t kBatches = 2;

struct MatrixScope {
  uint32_t invocations;
  bool is_workgroup;

  std::string name() const { return concat(is_workgroup ? "workgroup" : "subgroup", invocations); }

  // Skips the case unless the device has this multiply in this scope.
  void require(Multiply multiply) const {
    multiply.invocations = is_workgroup ? invocations : 0;
    device().require(multiply);
  }
  void require(uint32_t m, uint32_t n, uint32_t k) const {
    require({m, n, k, kF16.component, kF16.component, kF32.component});
  }

  // The source may use BATCH, and MATRIX(type, rows, columns, A or B or Accumulator).
  void run(const std::string& source, const std::vector<Binding>& bindings, RunOptions options = {}) const {
    options.groups.x = is_workgroup ? kBatches : 1;
    options.subgroup_size = is_workgroup ? 0 : invocations;
    conformance::run(
        concat("layout(local_size_x = ", is_workgroup ? invocations : kBatches * invocations, ") in;\n",
               "#define BATCH ", is_workgroup ? "gl_WorkGroupID.x" : "gl_SubgroupID", "\n",
               "#define MATRIX(type, rows, columns, use) coopmat<type, ",
               is_workgroup ? "gl_ScopeWorkgroup" : "gl_ScopeSubgroup",
               ", rows, columns, gl_MatrixUse##use>\n", "#define ROWS gl_CooperativeMatrixLayoutRowMajor\n",
               "#define COLUMNS gl_CooperativeMatrixLayoutColumnMajor\n", source),
        bindings, options);
  }
};

inline constexpr MatrixScope kSubgroup{32, false};
inline constexpr MatrixScope kWorkgroup32{32, true}, kWorkgroup64{64, true}, kWorkgroup128{128, true},
    kWorkgroup256{256, true};

// A buffer's contents. Its numbers are small integers, so that every type and every order of sums is exact.
struct Numbers {
  Numbers(const ElementType& element, size_t count, int largest, uint32_t seed) : type(element) {
    const std::vector<int> random =
        random_values<int>(count, element.is_signed ? -largest : 0, largest, seed);
    values.assign(random.begin(), random.end());
    bytes = type.pack(values);
  }

  double operator[](size_t index) const { return values.at(index); }
  // Changes what the buffer is expected to hold.
  void expect(size_t index, double value) { values.at(index) = value; }
  void check() const { expect_equal(type.unpack(bytes), type.unpack(type.pack(values))); }

  const ElementType& type;
  std::vector<double> values;
  std::vector<std::byte> bytes;
};

// "#define NAME value" for each pair.
inline std::string define() { return {}; }
template <class Value, class... Rest>
std::string define(const char* name, const Value& value, const Rest&... rest) {
  return concat("#define ", name, " ", value, "\n", define(rest...));
}

// Calls visit(batch, row, column, the index of that element if batches and rows follow each other).
inline void for_each_element(uint32_t rows, uint32_t columns,
                             FunctionRef<void(uint32_t, uint32_t, uint32_t, size_t)> visit) {
  for (size_t index = 0; index < size_t{kBatches} * rows * columns; ++index) {
    visit(index / columns / rows, index / columns % rows, index % columns, index);
  }
}

}  // namespace tessera::conformance
