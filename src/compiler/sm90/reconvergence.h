// Where a warp may split, and where it must wait for its parts again.
#pragma once

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/ir.h"

namespace tessera::sm90 {

// For a shader that has been through merge_continues.
class Reconvergence {
 public:
  Reconvergence(const ir::Shader& shader, const analysis::Uniformity& uniformity);

  // Whether nothing is left to do after this jump.
  bool exits(const ir::Instr* jump) const { return jump->op == ir::Op::break_ && is_last_[jump->target()]; }
  // The arm of an `if` that does nothing but exit, or null. Lanes that take it are gone, and split nothing.
  const ir::Region* exiting_arm(const ir::Instr* branch) const;
  // Whether parts of the warp may be at different places inside the construct.
  bool splits(const ir::Instr* construct) const { return splits_[construct]; }
  // Whether they may also reach its end at different times.
  bool needs_barrier(const ir::Instr* construct) const { return needs_barrier_[construct]; }

 private:
  void find_last(const ir::Region& region);
  void find_splits(const ir::Instr* construct);
  void place_barriers(const ir::Region& region, bool divergent, bool in_loop);

  const analysis::Uniformity& uniformity_;
  const ir::ValueMap<ir::Values> jumps_;
  ir::ValueMap<bool> is_last_, splits_, needs_barrier_;
};

}  // namespace tessera::sm90
