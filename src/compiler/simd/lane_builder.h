// A Builder that knows about constant vectors and masks.
#pragma once

#include <array>
#include <map>
#include <utility>

#include "compiler/analysis/lane_shape.h"
#include "compiler/ir/builder.h"

namespace tessera::simd {

class LaneBuilder : public ir::Builder {
 public:
  using PerLane = FunctionRef<uint64_t(uint32_t lane)>;

  LaneBuilder(ir::Shader& target, uint32_t lanes) : Builder(target), width(lanes) {}

  const uint32_t width;

  // A scalar constant if all lanes agree; otherwise a `lanes`, made once, at the start of the function.
  ir::Value constants(Scalar type, PerLane bits);
  ir::Value lane_index();
  ir::Value offsets(Scalar type, const analysis::LaneOffsets& offsets);
  // The constant that an instruction on constants gives, or null.
  ir::Value folded(const ir::Instr* instr);
  // The same through a few levels of instructions; the value itself if it is not a constant.
  ir::Value folded_deeply(ir::Value value, unsigned depth = 6);

  // Lane i gets lane source(i) of `a`, or from `width` on, of `b`.
  ir::Value rearranged(ir::Value a, PerLane source) { return rearranged(a, a, source); }
  ir::Value rearranged(ir::Value a, ir::Value b, PerLane source);
  // The same from any number of vectors.
  ir::Value gathered(ir::ValueSpan vectors, PerLane source);
  // The same by an index that is known only at run time, from a power of two of vectors.
  ir::Value looked_up(ir::ValueSpan vectors, ir::Value index);
  // One of a power of two of choices, each of which serves `stride` indices.
  ir::Value chosen(ir::ValueSpan choices, ir::Value index, uint32_t stride);
  // read_lane for any scalar type.
  ir::Value in_lane(ir::Value value, ir::Operand lane);

  // iand, ior and inot on masks, without the trivial cases.
  ir::Value both(ir::Value a, ir::Value b);
  ir::Value either(ir::Value a, ir::Value b);
  ir::Value opposite(ir::Value mask);

 private:
  ir::Value folded(const ir::Instr* instr, ir::ValueSpan args);

  using Key = std::pair<Scalar, std::array<uint64_t, analysis::kMaxLanes>>;
  std::map<Key, ir::Value> pool_;
};

inline bool is_constant_vector(const ir::Instr* value) {
  return value->is_constant() || value->op == ir::Op::lanes;
}
inline uint64_t lane_bits(const ir::Instr* constant, uint32_t lane) {
  return (constant->is_constant() ? constant : constant->arg(lane))->bits();
}

}  // namespace tessera::simd
