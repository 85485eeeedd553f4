// Makes one instruction do, with all lanes active, what it did with only some.
#pragma once

#include "compiler/simd/divergence.h"
#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

// The lanes that would have been active.
struct Mask {
  ir::Value lanes;
  // The group that runs this code in lockstep, and whether one of its lanes is known to be in the mask.
  Level group;
  bool is_occupied;
};

// Whether any lane of the group is in the mask.
ir::Value any_in(LaneBuilder& b, Level group, ir::Value mask);

// For an instruction that is no construct and no jump. What it needs is emitted at the cursor.
void apply_mask(LaneBuilder& b, ir::Instr* instr, const Divergence& flow, const Mask& mask);

}  // namespace tessera::simd
