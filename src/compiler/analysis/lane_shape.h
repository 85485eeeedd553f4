// How an integer differs between the lanes of a slice: the invocations that share one vector register.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>

#include "compiler/ir/ir.h"

namespace tessera::analysis {

inline constexpr unsigned kMaxLanes = 16;

// What each lane adds to lane 0's value. Lanes that the slice does not have add 0.
using LaneOffsets = std::array<int32_t, kMaxLanes>;
inline constexpr LaneOffsets kSameInAllLanes{};

// An i32 or i64 as a base plus constant offsets, modulo its width. The base is what lane 0 computes, or would
// if it were active, so the same op on the operands' bases gives the result's.
struct LaneShape {
  // Null if nothing is known.
  const LaneOffsets* offsets = nullptr;
  // The base's lowest `known_bits` bits, at most 32.
  uint32_t residue = 0;
  // Lanes that are at an unknown distance from the lane before, as the rows of a tile are when their pitch is
  // known only at run time.
  uint16_t run_starts = 0;
  uint8_t known_bits = 0;
  // Otherwise the offsets are only likely: they hold if unknown bases are aligned, unknown strides are 1 and
  // nothing wraps. Run-time tests make use of that.
  bool holds = false;

  static LaneShape uniform(uint32_t residue = 0, unsigned known_bits = 0);

  // Whether every lane's value follows from the base.
  bool is_certain() const { return holds && run_starts == 0; }
  bool is_uniform() const { return holds && is_flat(); }
  bool is_flat() const { return offsets == &kSameInAllLanes && run_starts == 0; }
  // The first lane of the run that `lane` is in.
  uint32_t leader(uint32_t lane) const;
  // From that lane.
  int64_t offset_in_run(uint32_t lane) const { return int64_t{(*offsets)[lane]} - (*offsets)[leader(lane)]; }
  unsigned trailing_zeros() const;
  bool operator==(const LaneShape&) const = default;
};

// What holds for a value that is one or the other in all lanes.
LaneShape meet(const LaneShape& a, const LaneShape& b);

// Computes shapes, and owns their offsets.
class LaneShapes {
 public:
  explicit LaneShapes(unsigned lanes) : lanes_(lanes) {}

  // Of the lane's index, plus a multiple of the number of lanes.
  LaneShape consecutive();
  // Of the `lanes` op.
  LaneShape of_constants(ir::ValueSpan constants);
  // Of an ALU op's result. A boolean's is uniform, certainly or likely, or unknown.
  LaneShape of_alu(const ir::Instr* instr, std::span<const LaneShape> operands);

 private:
  template <class Offset>
  LaneShape with_offsets(LaneShape shape, bool wraps, const Offset& offset);
  int confinement(const LaneShape& x) const;

  LaneShape evaluated(const ir::Instr* instr, std::span<const LaneShape> operands);
  LaneShape sum(const LaneShape& a, const LaneShape& b, int sign, bool wraps);
  LaneShape product(const LaneShape& a, const LaneShape& b, bool wraps);
  LaneShape shifted_right(const LaneShape& x, unsigned count);
  LaneShape bitwise(ir::Op op, const LaneShape& x, const LaneShape& y);
  LaneShape extended(const LaneShape& x) const;
  LaneShape compared(const LaneShape& a, const LaneShape& b) const;
  LaneShape of_integer_op(const ir::Instr* instr, std::span<const LaneShape> operands);

  unsigned lanes_;
  std::deque<LaneOffsets> offsets_;
};

}  // namespace tessera::analysis
