// The machine that a shader is compiled for, as the driver and the tool describe it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tessera/kernel.h"

namespace tessera {

enum class Scalar : uint8_t { none, boolean, i8, i16, i32, i64, e4m3, e5m2, f16, bf16, f32, f64 };

// Optional x86 extensions, as bits of Target::extensions.
enum X86Extension : uint32_t { kVnni = 1, kBf16 = 2, kVbmi = 4 };

// One advertised multiply, A[m×k] × B[k×n] + C[m×n].
struct MatrixShape {
  uint16_t m, n, k;
  Scalar a, b, c;  // the result has C's type
  bool a_signed = false, b_signed = false, c_signed = false;
  bool saturating = false;
  // 0 for subgroup scope; for workgroup scope, the workgroup size.
  uint16_t invocations = 0;
  // Any multiples of m, n and k will do.
  bool flexible = false;
};

// The most rows or columns that a cooperative matrix may have.
inline constexpr uint32_t kMaxMatrixDimension = 1024;

struct Target {
  Isa isa = Isa::interp;
  uint32_t extensions = 0;
  // The multiplies that the device advertises; a matrix that fits none of them is refused.
  std::span<const MatrixShape> matrix_shapes;
};

// What setting one bit of an index adds to an element's row or column. Where it adds nothing, it selects a
// copy.
struct LayoutBit {
  uint16_t row_step = 0, column_step = 0;
};

// Which invocation of a subgroup holds which element of a block. A larger matrix repeats the block.
struct MatrixLayout {
  uint8_t use = 0;  // A, B or accumulator, numbered as in SPIR-V
  uint8_t element_bits = 0;
  std::vector<LayoutBit> invocation, element;  // the lowest bit first
};

// How a CPU target stands in for another device.
struct Emulation {
  // The first that fits a matrix is used.
  std::vector<MatrixLayout> layouts;
  uint32_t multiprocessors = 0;
  uint32_t warps_per_multiprocessor = 0;
  // If not 0, it scrambles element layouts and the order of subgroups, and poisons shared memory.
  uint32_t seed = 0;
};

// A NaN as f32, f16 and bf16, and a huge index.
constexpr uint32_t poison_word(uint32_t seed) { return 0x7fc07fc0 | (seed * 0x9e3779b1 & 0x803f803f); }

// The best that this host runs: Isa::interp where there is no back end for it.
Target host_target();

// Every multiply that the compiler supports on `isa`, in the order to advertise them.
std::span<const MatrixShape> matrix_shapes(Isa isa);

}  // namespace tessera
