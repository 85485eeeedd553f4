// An optimistic forward walk. Loop parameters only ever lose precision, and each outermost loop is walked
// until none does, so the time does not grow with the depth of nesting.
#include "compiler/analysis/uniformity.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "util/bits.h"

namespace tessera::analysis {

using namespace ir;

Uniformity::Uniformity(const Shader& shader, const UniformityOptions& options)
    : shader_(shader),
      options_(options),
      shapes_(options.lanes),
      facts_(shader),
      convergence_(shader),
      iterating_(shader, Level::workgroup),
      depth_(shader) {
  visit_construct(shader.entry());
}

Uniformity::Fact Uniformity::at_level(Level level) {
  return {level >= Level::slice ? LaneShape::uniform() : LaneShape{}, level >= Level::subgroup ? 0 : ~0U,
          level};
}

Uniformity::Fact Uniformity::capped(Fact fact, Level level) {
  if (level == Level::invocation)
    return {{.offsets = fact.shape.offsets, .run_starts = fact.shape.run_starts}};
  if (level < Level::subgroup) fact.subgroup_bits = ~0U;
  fact.level = std::min(fact.level, level);
  return fact;
}

Uniformity::Fact Uniformity::meet(const Fact& a, const Fact& b) {
  if (a.is_unset || b.is_unset) return a.is_unset ? b : a;
  return {analysis::meet(a.shape, b.shape), a.subgroup_bits | b.subgroup_bits, std::min(a.level, b.level)};
}

Uniformity::Fact Uniformity::fact(const Instr* value) const {
  if (!value->is_constant() && !value->is_undef()) return facts_[value];
  Fact known = at_level(Level::workgroup);
  known.is_unset = value->is_undef();
  if (value->is_constant() && (value->type == Scalar::i32 || value->type == Scalar::i64)) {
    const bool is_whole = value->signed_value() == static_cast<int32_t>(value->bits());
    known.shape = LaneShape::uniform(value->bits(), is_whole ? 32 : 31);
  }
  return known;
}

Level Uniformity::lockstep(const Instr* construct) const {
  return options_.lockstep ? (*options_.lockstep)[construct] : Level::invocation;
}

void Uniformity::visit(const Region& region) {
  for (Instr* instr : region) {
    convergence_[instr] = frames_.back().convergence;
    depth_[instr] = frames_.size();
    if (instr->is(Trait::alu)) {
      facts_[instr] = of_alu(instr);
    } else if (instr->is(Trait::jump)) {
      visit_jump(instr);
    } else if (instr->is(Trait::construct)) {
      visit_construct(instr);
    } else {
      facts_[instr] = of_intrinsic(instr);
    }
  }
}

void Uniformity::visit_construct(Instr* construct) {
  if (construct->op != Op::loop) return visit_regions(construct);
  for (Value param : construct->params()) {
    const Fact initial = fact(construct->arg(param->index()));
    const bool is_first_visit = depth_[param] == 0;
    facts_[param] = is_first_visit ? initial : meet(facts_[param], initial);
    depth_[param] = frames_.size() + 1;
  }
  const size_t jump_count = jumps_.size();
  const bool is_outermost = loop_depth_++ == 0;
  do {
    if (is_outermost) changed_ = false;
    jumps_.resize(jump_count);
    visit_regions(construct);
  } while (is_outermost && changed_);
  --loop_depth_;
}

void Uniformity::visit_regions(Instr* construct) {
  Level together = Level::workgroup;
  if (construct->op == Op::if_) {
    together = level(construct->arg(0));
    if (together < lockstep(construct)) together = Level::invocation;
    facts_[construct].level = together;
  }
  const bool follows_data = construct->op == Op::if_ && shape(construct->arg(0)).offsets == nullptr;
  const bool starts_anew = frames_.empty() || construct->op == Op::collective;
  const size_t first_jump = jumps_.size();
  // Each arm starts from the convergence before the `if`, whatever left the other one.
  const Level outer = starts_anew ? Level::workgroup : frames_.back().convergence;
  for (const Region& region : construct->regions()) {
    frames_.push_back(
        {construct, together, std::min({outer, together, iterating_[construct]}), first_jump, follows_data});
    visit(region);
    frames_.pop_back();
  }

  const Frame frame{construct, together, outer, first_jump, follows_data};
  // With some invocations inactive, each group skips a construct that it has no need for.
  const bool may_be_skipped =
      options_.lockstep && !starts_anew && frames_.back().convergence < Level::workgroup;
  for (Value result : construct->results()) {
    const Fact arriving = construct->op == Op::call ? Fact{} : merged(frame, Op::break_, result->index());
    facts_[result] = may_be_skipped ? capped(arriving, lockstep(construct)) : arriving;
    depth_[result] = frames_.size();
  }
  for (Value param : construct->op == Op::loop ? construct->params() : ValueSpan{}) {
    const Fact next = meet(facts_[param], merged(frame, Op::continue_, param->index()));
    changed_ |= std::exchange(facts_[param], next) != next;
  }
  auto has_arrived = [&](const Jump& jump) { return jump.instr->target() == construct; };
  jumps_.erase(std::remove_if(jumps_.begin() + first_jump, jumps_.end(), has_arrived), jumps_.end());
}

void Uniformity::visit_jump(const Instr* jump) {
  const Instr* target = jump->target();
  const bool is_break = jump->op == Op::break_;
  Level taken = Level::workgroup;
  uint32_t stable_depth = frames_.size();
  size_t index = frames_.size() - 1;
  bool follows_data = false;
  for (; frames_[index].construct != target; --index) {
    const Instr* left = frames_[index].construct;
    taken = std::min({taken, frames_[index].together, iterating_[left]});
    if (lockstep(left) < lockstep(target)) taken = Level::invocation;
    follows_data |= frames_[index].follows_data;
    if (left->op == Op::loop) stable_depth = index;
  }
  // A loop's exit also leaves behind those that wait for the next iteration.
  const bool exits_loop = is_break && target->op == Op::loop;
  if (exits_loop) taken = std::min(taken, frames_[index].together);
  if (exits_loop) stable_depth = index;
  if (taken < lockstep(target)) taken = Level::invocation;
  facts_[jump].level = taken;
  jumps_.push_back({jump, stable_depth, follows_data});

  if (!exits_loop) frames_[index].together = std::min(frames_[index].together, taken);
  for (size_t i = index; i < frames_.size(); ++i) {
    Frame& frame = frames_[i];
    frame.convergence = std::min(frame.convergence, taken);
    const bool leaves_loop = frame.construct->op == Op::loop && (i > index || is_break);
    if (leaves_loop && taken < iterating_[frame.construct]) {
      iterating_[frame.construct] = taken;
      changed_ = true;
    }
  }
}

// What the jumps of one kind to the frame's construct pass at `index`. It does not matter which jump an
// invocation took if they all pass the same.
Uniformity::Fact Uniformity::merged(const Frame& frame, Op jump_op, unsigned index) const {
  Fact all = at_level(Level::workgroup);
  all.is_unset = true;
  Level taken = frame.together;
  const Instr* common = nullptr;
  bool is_common = true, is_partial = false, follows_data = frame.follows_data;
  for (const Jump& jump : std::span(jumps_).subspan(frame.first_jump)) {
    if (jump.instr->target() != frame.construct || jump.instr->op != jump_op) continue;
    const Instr* value = jump.instr->arg(index);
    taken = std::min(taken, facts_[jump.instr].level);
    follows_data |= jump.follows_data;
    is_partial |= value->is_undef();
    if (value->is_undef()) continue;
    all = meet(all, fact(value));
    is_common &= (common == nullptr || common == value) && depth_[value] <= jump.stable_depth;
    common = value;
  }
  // Lanes that part over their indices, not over their data, mostly go the same way.
  if (!is_common) return taken == Level::invocation && follows_data ? Fact{} : capped(all, taken);
  // One register can stand for both the value and undef, but the registers of two slices are not one.
  if (is_partial) all = capped(all, std::max(taken, Level::slice));
  // Groups that have skipped the value's region do not have it.
  const size_t visible_depth = frames_.size() + (jump_op == Op::continue_ ? 1 : 0);
  const bool may_be_missing = options_.lockstep && common != nullptr && depth_[common] > visible_depth;
  return may_be_missing && taken == Level::invocation ? capped(all, Level::slice) : all;
}

Uniformity::Fact Uniformity::of_alu(const Instr* instr) {
  Level least = Level::workgroup;
  LaneShape operands[4];
  for (unsigned i = 0; i < instr->arg_count(); ++i) {
    const Fact operand = fact(instr->arg(i));
    least = std::min(least, operand.level);
    operands[i] = operand.shape;
  }
  Fact result = at_level(least);
  if (is_float(instr->type.scalar) || !instr->type.is_scalar()) return result;

  const LaneShape shape = shapes_.of_alu(instr, std::span(operands, instr->arg_count()));
  if (least == Level::invocation || shape.is_uniform()) result.shape = shape;
  if (result.shape.is_uniform() && options_.shapes_decide)
    result.level = std::max(result.level, Level::slice);
  if (least >= Level::subgroup) return result;

  result.subgroup_bits = subgroup_bits(instr);
  if (result.subgroup_bits != 0 || (options_.lanes != 0 && result.level == Level::invocation)) return result;
  result.level = Level::subgroup;
  if (!result.shape.is_uniform()) result.shape = LaneShape::uniform();
  return result;
}

// Finds what programs use as a subgroup's index, such as local_invocation_index / 32.
uint32_t Uniformity::subgroup_bits(const Instr* instr) const {
  if (instr->arg_count() != 2 || instr->arg(0)->type != Scalar::i32) return ~0U;
  const bool is_swapped = instr->is(Trait::commutative) && level(instr->arg(0)) >= Level::subgroup;
  const Fact x = fact(instr->arg(is_swapped ? 1 : 0)), y = fact(instr->arg(is_swapped ? 0 : 1));
  if (y.level < Level::subgroup || x.subgroup_bits == ~0U) return ~0U;
  const bool is_below = static_cast<unsigned>(std::bit_width(x.subgroup_bits)) <= y.shape.trailing_zeros();
  const bool has_count = y.shape.known_bits == 32 && y.shape.residue < 32;
  switch (instr->op) {
    case Op::iand: return x.subgroup_bits & (y.shape.residue | ~low_mask(y.shape.known_bits));
    case Op::ior:
    case Op::ixor: return x.subgroup_bits;
    case Op::ishl: return has_count ? x.subgroup_bits << y.shape.residue : ~0U;
    case Op::ushr: return has_count ? x.subgroup_bits >> y.shape.residue : ~0U;
    case Op::ishr: return has_count ? static_cast<int32_t>(x.subgroup_bits) >> y.shape.residue : ~0U;
    case Op::iadd:
    case Op::isub:
    case Op::umod: return is_below ? x.subgroup_bits : ~0U;
    case Op::udiv:
    case Op::ult:
    case Op::uge:
    case Op::ilt:
    case Op::ige: return is_below && x.subgroup_bits >> 31 == 0 ? 0 : ~0U;
    default: return ~0U;
  }
}

Uniformity::Fact Uniformity::of_intrinsic(const Instr* instr) {
  const uint32_t in_subgroup = std::min(shader_.subgroup_size, std::bit_ceil(shader_.invocations())) - 1;
  const bool has_shapes = options_.lanes != 0;
  switch (instr->op) {
    case Op::local_invocation_index:
    case Op::subgroup_invocation: return {has_shapes ? shapes_.consecutive() : LaneShape{}, in_subgroup};
    case Op::slice_start: {
      const uint32_t bits = in_subgroup & ~(instr->align() - 1);
      return {LaneShape::uniform(0, std::countr_zero(instr->align())), bits,
              bits != 0 ? Level::slice : Level::subgroup};
    }
    case Op::lanes: {
      const bool has_shape = has_shapes && (instr->type == Scalar::i32 || instr->type == Scalar::i64);
      if (has_shapes && instr->type == Scalar::boolean) return {{.offsets = &kSameInAllLanes}};
      if (!has_shape) return {};
      LaneShape shape = shapes_.of_constants(instr->args());
      if (instr->type == Scalar::i64)
        shape = analysis::meet(shape, {.offsets = shape.offsets, .holds = true});
      return {shape};
    }
    case Op::subgroup_id: return at_level(Level::subgroup);
    case Op::cmat_extract:
      return at_level(has_equal_elements(instr->arg(0)) ? level_of(instr->arg(0)->type.scope)
                                                        : Level::invocation);
    case Op::read_lane:
    case Op::lane_mask:
    case Op::any_lane:
    case Op::all_lanes: return at_level(Level::slice);
    case Op::workgroup_any: return at_level(Level::workgroup);
    case Op::first_where:
      return level(instr->arg(0)) >= level_of(instr->scope()) ? fact(instr->arg(0))
                                                              : at_level(level_of(instr->scope()));
    case Op::shuffle:
      return at_level(level(instr->arg(1)) >= Level::subgroup ? Level::subgroup : Level::invocation);
    default: break;
  }
  if (instr->is(Trait::subgroup_uniform)) return at_level(Level::subgroup);
  if (instr->is(Trait::per_invocation | Trait::convergent | Trait::writes)) return {};

  Level least = Level::workgroup;
  for (Value arg : instr->args()) least = std::min(least, level(arg));
  if (instr->is(Trait::reads)) {
    if (instr->has(Attribute::space) && instr->space() == Space::local) return {};
    // Without a race, memory holds the same for all; but what synchronises may change between slices.
    const bool is_steady =
        instr->has(Attribute::access) && !any(instr->access() & (Access::ordered | Access::coherent));
    if (!is_steady) least = std::min(least, Level::slice);
  }
  return at_level(least);
}

}  // namespace tessera::analysis
