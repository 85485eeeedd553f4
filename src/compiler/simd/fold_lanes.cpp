// Folds ops on constant vectors, and networks of constant permutes that one permute can do. Data that are
// unpacked by a load only to be packed again by a store then move as they are.
#include <array>
#include <span>

#include "compiler/ir/walk.h"
#include "compiler/simd/lane_builder.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// Enough to undo a transpose of 16 vectors.
constexpr unsigned kMaxDepth = 8;

struct Origin {
  Value vector;
  uint32_t lane;
};

// The operand that says where each lane comes from, if that is a constant vector.
const Instr* constant_routing(const Instr* instr) {
  if (instr->op != Op::permute && instr->op != Op::permute2 && instr->op != Op::select) return nullptr;
  const Instr* routing = instr->op == Op::select ? instr->arg(0) : instr->arg(Role::index);
  return routing->op == Op::lanes && instr->type != Scalar::boolean ? routing : nullptr;
}

Origin step_back(Origin origin, uint32_t width) {
  const Instr* instr = origin.vector;
  const uint64_t bits = lane_bits(constant_routing(instr), origin.lane);
  if (instr->op == Op::select) return {instr->arg(bits != 0 ? 1 : 2), origin.lane};
  return {instr->arg(instr->op == Op::permute2 ? bits / width % 2 : 0), static_cast<uint32_t>(bits % width)};
}

// Goes back a level at a time, and takes the deepest at which the lanes come from at most two vectors.
Value shortcut(LaneBuilder& b, Instr* instr) {
  using Origins = std::array<Origin, analysis::kMaxLanes>;
  Origins origins{}, best{};
  for (uint32_t lane = 0; lane < b.width; ++lane) origins[lane] = step_back({instr, lane}, b.width);
  Value second = nullptr;
  for (unsigned depth = 0; depth < kMaxDepth; ++depth) {
    bool has_moved = false, is_pair = true;
    Value other = nullptr;
    for (Origin& origin : std::span(origins).first(b.width)) {
      if (constant_routing(origin.vector) != nullptr) origin = step_back(origin, b.width), has_moved = true;
      if (origin.vector == origins[0].vector) continue;
      is_pair &= other == nullptr || other == origin.vector;
      other = origin.vector;
    }
    if (!has_moved) break;
    if (is_pair) best = origins, second = other;
  }
  Value first = best[0].vector;
  // Blending a constant into a permute is one instruction already.
  if (first == nullptr || (second != nullptr && (first->is_constant() || second->is_constant())))
    return nullptr;
  b.stand_in_for(instr);
  return b.rearranged(first, second ? second : first, [&](uint32_t lane) {
    return best[lane].lane + (best[lane].vector == first ? 0 : b.width);
  });
}

}  // namespace

bool fold_lanes(Shader& shader, uint32_t lanes) {
  LaneBuilder b(shader, lanes);
  return rewrite(shader, [&](Builder&, Instr* instr) -> Value {
    if (instr->op == Op::extract && instr->arg(0)->op == Op::vec) return instr->arg(0)->arg(instr->index());
    if (Value constant = b.folded(instr)) return constant;
    return constant_routing(instr) != nullptr ? shortcut(b, instr) : nullptr;
  });
}

}  // namespace tessera::simd
