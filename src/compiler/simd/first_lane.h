// Lane 0's value of an integer, computed in scalar registers where its shape allows.
#pragma once

#include "compiler/analysis/uniformity.h"
#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

inline ir::Value first_lane(LaneBuilder& b, const analysis::Uniformity& uniformity, ir::Value value) {
  if (uniformity.is_uniform(value)) return value;
  if (value->op == ir::Op::lanes) return value->arg(0);
  const bool is_sum = value->op == ir::Op::iadd && uniformity.shape(value).is_certain;
  if (!is_sum) return b.in_lane(value, 0);
  ir::Value x = first_lane(b, uniformity, value->arg(0)), y = first_lane(b, uniformity, value->arg(1));
  ir::Value sum = b.iadd(x, y);
  if (sum != x && sum != y && !sum->is_constant()) sum->mode = value->mode;
  return sum;
}

}  // namespace tessera::simd
