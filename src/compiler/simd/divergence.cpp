#include "compiler/simd/divergence.h"

#include <algorithm>
#include <optional>

namespace tessera::simd {

using namespace ir;

namespace {

// A jump stays a real branch only if everything that it leaves runs in lockstep with its target.
ValueMap<Level> plan_lockstep(const Shader& shader, uint32_t lanes) {
  std::optional<analysis::Uniformity> uniformity;
  return find_lockstep(shader, lanes, [&](const Instr* construct, Level level) {
    if (construct->op != Op::if_) return false;
    if (!uniformity) uniformity.emplace(shader);
    return uniformity->level(construct) >= level;
  });
}

}  // namespace

Divergence::Divergence(const Shader& shader, uint32_t lanes)
    : lockstep_(plan_lockstep(shader, lanes)),
      uniformity_(shader, {.lanes = lanes, .lockstep = &lockstep_}),
      index_(shader),
      position_(shader) {
  visit(shader.entry(), 0);
}

uint32_t Divergence::cost_of(const Instr* instr) const {
  if (instr->op == Op::loop || instr->is(Trait::writes | Trait::convergent)) return 40;
  if (instr->op == Op::load) return has_shape(instr->arg(Role::offset)) ? 4 : 40;
  return instr->is(Trait::expensive) ? 16 : is_uniform(instr) || has_shape(instr) ? 1 : 2;
}

uint32_t Divergence::visit(const Instr* construct, uint32_t depth) {
  index_[construct] = constructs_.size();
  constructs_.push_back({.depth = depth});
  uint32_t reach = UINT32_MAX;
  for (const Region& region : construct->regions()) {
    for (Instr* instr : region) {
      position_[instr] = clock_;
      clock_ += cost_of(instr);
      if (instr->is(Trait::construct)) reach = std::min(reach, visit(instr, depth + 1));
      if (!instr->is(Trait::jump)) continue;
      Construct& target = constructs_[index_[instr->target()]];
      target.jumps.push_back(instr);
      if (is_uniform(instr)) continue;
      (instr->op == Op::break_ ? target.waits_at_end : target.waits_to_continue) = true;
      reach = std::min(reach, target.depth);
    }
  }
  for (Value result : construct->results()) position_[result] = clock_;
  ++clock_;
  return constructs_[index_[construct]].reach = reach;
}

}  // namespace tessera::simd
