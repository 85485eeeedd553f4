// Subgroup operations, with all lanes active, as permutes within slices and plain ops between them.
#pragma once

#include <span>

#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

// `operands[i]` are the op's operands in slice i of the subgroup. Returns its value in each slice.
ir::Values expand_cross_lane(LaneBuilder& b, const ir::Instr* instr, std::span<const ir::Values> operands);

// Every lane gets the combination of its cluster of lanes.
ir::Value reduce_lanes(LaneBuilder& b, ir::Op op, ir::Value value, uint32_t cluster_size);
// Lane by lane.
ir::Value combine(LaneBuilder& b, ir::Op op, ir::ValueSpan values);
// Every lane gets the combination of the lanes before it, in its slice and in earlier ones.
ir::Values scan(LaneBuilder& b, ir::Op op, ir::ValueSpan slices, bool is_inclusive);

ir::Value identity_of(ir::Builder& b, ir::Op op, Scalar type);

}  // namespace tessera::simd
