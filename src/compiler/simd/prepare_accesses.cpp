// What is decided about accesses while the program still shows where each offset comes from.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/opt/passes.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// Lanes whose data overlap, as a stencil's do, are better served by a plain vector for each access.
uint32_t room_in_lane(const analysis::LaneShape& shape, uint32_t lanes) {
  if (shape.offsets == nullptr) return kWidestGather;
  int64_t room = 4 * lanes;
  for (uint32_t lane = 1; lane < lanes; ++lane) {
    const int64_t step = std::abs(shape.offset_in_run(lane) - shape.offset_in_run(lane - 1));
    if (step != 0 && shape.leader(lane) != lane) room = std::min(room, step);
  }
  return shape.is_certain() ? room : std::min<uint32_t>(room, 2 * kWidestGather);
}

// Whether neighbouring lanes are a run-time distance apart. Their shape guesses one element, but accesses
// that have neighbours of their own to merge with make that unlikely.
bool has_unknown_pitch(const analysis::Uniformity& uniformity, const Instr* offset, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 8;
  const bool is_linear = offset->op == Op::iadd || offset->op == Op::ishl || offset->op == Op::imul;
  if (!is_linear || depth == kMaxDepth || uniformity.is_uniform(offset)) return false;
  if (offset->op == Op::imul && !offset->arg(1)->is_constant()) {
    const analysis::LaneShape shape = uniformity.shape(offset);
    return shape.offsets != nullptr && shape.offset_in_run(1) != 0;
  }
  return std::ranges::any_of(offset->args(),
                             [&](Value arg) { return has_unknown_pitch(uniformity, arg, depth + 1); });
}

}  // namespace

bool merge_accesses(Shader& shader, uint32_t lanes) {
  std::optional<analysis::Uniformity> uniformity;
  return opt::combine_unaligned_accesses(shader, [&](const Instr* access) -> uint32_t {
    if (is_cold(access)) return 0;
    if (!uniformity) uniformity.emplace(shader, analysis::UniformityOptions{.lanes = lanes});
    const Address address = access->address();
    const Instr* varying = uniformity->is_uniform(address.base) ? address.offset : address.base;
    if (has_unknown_pitch(*uniformity, varying)) return kWidestGather;
    return uniformity->is_uniform(varying) ? 0 : room_in_lane(uniformity->shape(varying), lanes);
  });
}

bool drop_safe_limits(Shader& shader) {
  const analysis::ValueRanges walk(shader, [&](const analysis::ValueRanges& ranges, Instr* instr) {
    const bool may_wrap = (instr->op == Op::iadd || instr->op == Op::ishl) && instr->type == Scalar::i32;
    if (may_wrap && ranges.cannot_wrap(instr)) instr->mode = instr->mode | Mode::no_wrap;
    if (!instr->is(Trait::addressed) || instr->space() != Space::shared) return;
    const Address address = instr->address();
    const Type type = instr->type.is_none() ? instr->arg(Role::value)->type : instr->type;
    const bool by_lanes = instr->op == Op::load_lanes || instr->op == Op::store_lanes;
    const uint64_t end =
        ranges[address.offset].max + uint64_t{type.bytes()} * (by_lanes ? shader.invocations() : 1);
    if (address.base->is_constant() && end <= ranges[address.limit].min) {
      instr->set_arg(Role::limit, shader.constant(Scalar::i32, kNoLimit));
    }
  });
  return true;
}

}  // namespace tessera::simd
