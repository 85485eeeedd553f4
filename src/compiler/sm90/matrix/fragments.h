// Matrices as a warp's tensor core takes them: their layouts, their multiply, and their loads and stores.
#pragma once

#include <optional>

#include "compiler/lower/cmat/slices.h"

namespace tessera::sm90 {

inline constexpr uint32_t kWarpRows = 16;
inline constexpr uint32_t kGroupWarps = 4;
// What a thread needs besides its sums, and the most words of those that leave it that much.
inline constexpr uint32_t kWorkingRegisters = 60, kMaxSumWords = 192;

// How warps share a matrix. Each takes 16 rows in turn, and one stretch of the columns.
struct WarpGrid {
  uint32_t down = 1;
  uint32_t across = 1;

  WarpGrid(ir::Type type, uint32_t invocations);
  // Whether four neighbouring warps hold 64 neighbouring rows, as a warpgroup's multiply needs.
  bool has_warpgroups() const { return down >= kGroupWarps; }
};

// At workgroup scope every use and element type has the accumulator's layout, so conversions move nothing.
cmat::Layout matrix_layout(ir::Type type, uint32_t invocations);

// What each warp needs of a factor to multiply into `accumulator`.
cmat::Layout factor_layout(ir::Type factor, const cmat::Layout& accumulator);

ir::Factors factors_of(Scalar type);

// The factors' layouts must be those of factor_layout.
cmat::Slice multiply_in_warps(ir::Builder& b, const cmat::Spread& left, const cmat::Spread& right,
                              const cmat::Spread& sum, ir::Signed signs);

// Moves a slice to or from lines in memory, a fragment of eight lines by 16 bytes at a time.
class FragmentAccess {
 public:
  // The address of the element at the sum of two positions, each as (line, place along it).
  using Locate = FunctionRef<ir::Address(cmat::Coordinates, cmat::Position)>;

  // Nothing if the layout is not made of whole fragments.
  static std::optional<FragmentAccess> of(const cmat::Layout& layout, ir::Type type, ir::Major major);

  bool is_transposed() const { return is_transposed_; }
  cmat::Slice load_shared(ir::Builder& b, Locate locate) const;
  void store_shared(ir::Builder& b, Locate locate, const cmat::Slice& slice) const;
  // For transposed fragments elsewhere: loads whole words, and transposes them in registers.
  cmat::Slice load_and_transpose(ir::Builder& b, Locate locate, ir::Space space, ir::Access access) const;

 private:
  uint32_t packing() const { return 32 / type_.bits(); }
  uint32_t word_count() const { return lines_.length() / packing(); }
  cmat::Position fragment(uint32_t word) const { return cmat::position(lines_.element, word * packing()); }
  uint32_t batch() const;
  cmat::Coordinates warp_corner(ir::Builder& b) const;
  cmat::Coordinates lane_line(ir::Builder& b, uint32_t batch) const;

  cmat::Layout lines_;  // with lines for rows
  ir::Type type_;
  bool is_transposed_ = false;
};

}  // namespace tessera::sm90
