// One forward walk. Loops need no iteration: a parameter is either a counter, whose exit test bounds it, or
// unknown.
#include "compiler/analysis/value_ranges.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "compiler/analysis/lane_shape.h"
#include "compiler/ir/arithmetic.h"
#include "compiler/ir/walk.h"
#include "util/bits.h"

namespace tessera::analysis {

using namespace ir;

namespace {

constexpr unsigned kMaxConditionDepth = 4;

uint64_t largest(const Instr* value) { return low_mask(value->type.bits()); }
uint64_t largest_signed(const Instr* value) { return largest(value) >> 1; }
bool is_tracked(const Instr* value) { return value->type.is_scalar() && !is_float(value->type.scalar); }

bool is_in_collective(const Instr* instr) {
  while (instr->parent != nullptr && instr->op != Op::collective) instr = instr->parent->owner;
  return instr->op == Op::collective;
}

unsigned trailing_zeros(const Range& range) { return std::countr_zero(range.bits); }

// Lets the bounds and the bits tighten each other.
Range make_range(uint64_t min, uint64_t max, uint64_t bits = ~uint64_t{0}) {
  bits &= low_mask(std::bit_width(max));
  max = std::min(max, bits) & ~low_mask(std::countr_zero(bits));
  return {std::min(min, max), max, bits};
}

Range exactly(uint64_t value) { return {value, value, value}; }

// A result between these bounds before it is cut to `top`, and a multiple of 2^zeros.
Range wrapped(UnsignedWide min, UnsignedWide max, uint64_t top, unsigned zeros) {
  const unsigned width = std::bit_width(top);
  if (min >> width != max >> width) return make_range(0, top, ~low_mask(zeros));
  return make_range(min & top, max & top, ~low_mask(zeros));
}

// `low` < `high`, or `low` <= `high`.
struct Ordering {
  Value low;
  Value high;
  bool is_strict;
  bool is_signed;
};

std::optional<Ordering> as_ordering(const Instr* condition, bool holds) {
  const Op op = condition->op;
  if (op != Op::ult && op != Op::uge && op != Op::ilt && op != Op::ige) return std::nullopt;
  const bool is_less = (op == Op::ult || op == Op::ilt) == holds;
  return Ordering{condition->arg(is_less ? 0 : 1), condition->arg(is_less ? 1 : 0), is_less,
                  op == Op::ilt || op == Op::ige};
}

// For an `if` whose one arm is empty and whose other is a bare jump elsewhere: the condition that goes on.
std::optional<bool> passes_on(const Instr* instr) {
  if (instr->op != Op::if_) return std::nullopt;
  const Instr *then = instr->region(0).first, *otherwise = instr->region(1).first;
  if (!then->is(Trait::jump) || !otherwise->is(Trait::jump)) return std::nullopt;
  if (then->is_break_to(instr) == otherwise->is_break_to(instr)) return std::nullopt;
  return then->is_break_to(instr);
}

}  // namespace

ValueRanges::ValueRanges(const Shader& shader) : ValueRanges(shader, [](ValueRanges&, Instr*) {}) {}

ValueRanges::ValueRanges(const Shader& shader, Observer observer)
    : shader_(shader), ranges_(shader), continues_(shader), is_left_(shader) {
  for_each(shader.body(), [&](const Instr* instr) {
    if (instr->op == Op::continue_) ++continues_[instr->target()];
  });
  visit(shader.body(), observer);
}

Range ValueRanges::operator[](const Instr* value) const {
  if (value->is_constant()) return exactly(value->bits());
  const Range& range = ranges_[value];
  const uint64_t top = largest(value);
  return {range.min, std::min(range.max, top), range.bits & top};
}

bool ValueRanges::cannot_wrap(const Instr* instr) const {
  const UnsignedWide a = (*this)[instr->arg(0)].max;
  const uint64_t b = (*this)[instr->arg(1)].max;
  if (instr->op == Op::ishl) return b < instr->type.bits() && a << b <= largest(instr);
  return (instr->op == Op::iadd ? a + b : a * b) <= largest(instr);
}

void ValueRanges::visit(const Region& region, Observer observer) {
  const size_t count = narrowings_.size();
  for (Instr* instr : region) {
    if (is_tracked(instr) && !instr->type.is_none()) ranges_[instr] = of_instruction(instr);
    observer(*this, instr);
    if (instr->is(Trait::jump)) visit_jump(instr);
    if (instr->is(Trait::construct)) visit_construct(instr, observer);
  }
  forget_narrowings(count);
}

void ValueRanges::visit_construct(Instr* construct, Observer observer) {
  for (Value param : construct->op == Op::loop ? construct->params() : ValueSpan{}) {
    if (param->type == Scalar::i32) ranges_[param] = of_loop_param(construct, param->index());
  }
  for (unsigned i = 0; i < construct->regions().size(); ++i) {
    const size_t count = narrowings_.size();
    if (construct->op == Op::if_) assume(construct->arg(0), i == 0);
    visit(construct->region(i), observer);
    forget_narrowings(count);
  }
  if (const std::optional<bool> holds = passes_on(construct)) assume(construct->arg(0), *holds);
}

void ValueRanges::visit_jump(const Instr* jump) {
  const Instr* target = jump->target();
  if (jump->op != Op::break_) return;
  const bool is_first = !std::exchange(is_left_[target], true);
  for (Value result : target->results()) {
    const Range passed = (*this)[jump->arg(result->index())];
    const Range so_far = is_first ? passed : ranges_[result];
    ranges_[result] = {std::min(so_far.min, passed.min), std::max(so_far.max, passed.max),
                       so_far.bits | passed.bits};
  }
}

void ValueRanges::narrow(Value value, uint64_t min, uint64_t max) {
  if (value->is_constant() || value->is_undef()) return;
  const Range now = (*this)[value];
  narrowings_.push_back({value, ranges_[value]});
  ranges_[value] = make_range(std::max(now.min, min), std::min(now.max, max), now.bits);
}

void ValueRanges::forget_narrowings(size_t count) {
  for (; narrowings_.size() > count; narrowings_.pop_back()) {
    ranges_[narrowings_.back().value] = narrowings_.back().before;
  }
}

void ValueRanges::assume(Value condition, bool holds, unsigned depth) {
  narrow(condition, holds, holds);
  if (depth == kMaxConditionDepth) return;
  if (condition->op == Op::inot) return assume(condition->arg(0), !holds, depth + 1);
  if (condition->op == (holds ? Op::iand : Op::ior)) {
    for (Value operand : condition->args()) assume(operand, holds, depth + 1);
  } else if (const std::optional<Ordering> order = as_ordering(condition, holds)) {
    const Range low = (*this)[order->low], high = (*this)[order->high];
    const uint64_t top = order->is_signed ? largest_signed(order->low) : largest(order->low);
    if (low.max > top || low.min == top || high.max == 0) return;
    narrow(order->high, low.min + order->is_strict, top);
    narrow(order->low, 0, std::min(high.max, top) - order->is_strict);
  }
}

// Values inside the loop have no range yet, so steps and bounds that are not invariant count as unknown.
Range ValueRanges::of_loop_param(const Instr* loop, unsigned index) const {
  const Instr *last = loop->region().last, *param = loop->param(index);
  if (continues_[loop] != 1 || last->op != Op::continue_ || last->target() != loop) return {};
  const Instr* next = last->arg(index);
  const Range initial = (*this)[loop->arg(index)];
  if (next->op == Op::ushr && next->arg(0) == param) return make_range(0, initial.max);
  if (next->op != Op::iadd || (next->arg(0) != param && next->arg(1) != param)) return {};

  const Range step = (*this)[next->arg(next->arg(0) == param ? 1 : 0)];
  const uint64_t bits = ~low_mask(std::min(trailing_zeros(initial), trailing_zeros(step)));
  Range best = make_range(0, largest(param), bits);
  for (const Instr* instr : loop->region()) {
    const std::optional<bool> holds = passes_on(instr);
    const std::optional<Ordering> order = holds ? as_ordering(instr->arg(0), *holds) : std::nullopt;
    if (!order || (order->low != param && order->low != next)) continue;
    const uint64_t top = order->is_signed ? largest_signed(param) : largest(param);
    const uint64_t bound = std::min(top, (*this)[order->high].max);
    const uint64_t passing = (bound - (order->is_strict && bound != 0 ? 1 : 0)) & bits;
    const uint64_t max = std::max(initial.max, order->low == param ? passing + step.max : passing);
    const uint64_t largest_next = order->low == param ? max : max + step.max;
    if (largest_next <= top && max < best.max) best = make_range(initial.min, max, bits);
  }
  return best;
}

Range ValueRanges::of_comparison(const Instr* instr) const {
  const Range a = (*this)[instr->arg(0)], b = (*this)[instr->arg(1)];
  const Op op = instr->op;
  if (op == Op::ieq || op == Op::ine)
    return a.max < b.min || b.max < a.min ? exactly(op == Op::ine) : Range{};
  if ((op == Op::ilt || op == Op::ige) && std::max(a.max, b.max) > largest_signed(instr->arg(0))) return {};
  const bool asks_less = op == Op::ult || op == Op::ilt;
  return a.max < b.min ? exactly(asks_less) : a.min >= b.max ? exactly(!asks_less) : Range{};
}

Range ValueRanges::of_arithmetic(const Instr* instr) const {
  const Range a = (*this)[instr->arg(0)], b = (*this)[instr->arg(1)];
  const uint64_t top = largest(instr);
  const unsigned width = instr->type.bits();
  const unsigned common_zeros = std::min(trailing_zeros(a), trailing_zeros(b));
  const UnsignedWide a_min = a.min, a_max = a.max;
  const bool is_signed_op = instr->op == Op::imin || instr->op == Op::imax || instr->op == Op::ishr ||
                            instr->op == Op::idiv || instr->op == Op::irem || instr->op == Op::imod ||
                            instr->op == Op::imul_high;
  if (is_signed_op && std::max(a.max, b.max) > top >> 1) {
    const bool has_floor = instr->op == Op::imax && std::min(a.max, b.max) <= top >> 1;
    return has_floor ? make_range(0, top >> 1) : Range{};
  }
  switch (instr->op) {
    case Op::iadd: return wrapped(a_min + b.min, a_max + b.max, top, common_zeros);
    case Op::isub: return wrapped(a_min + top + 1 - b.max, a_max + top + 1 - b.min, top, common_zeros);
    case Op::imul: return wrapped(a_min * b.min, a_max * b.max, top, trailing_zeros(a) + trailing_zeros(b));
    case Op::umul_high:
    case Op::imul_high: return make_range(a_min * b.min >> width, a_max * b.max >> width);
    case Op::udiv:
    case Op::idiv: return b.min != 0 ? make_range(a.min / b.max, a.max / b.min) : Range{};
    case Op::umod:
    case Op::irem:
    case Op::imod: return b.min != 0 ? make_range(0, std::min(a.max, b.max - 1)) : Range{};
    case Op::umin:
    case Op::imin: return make_range(std::min(a.min, b.min), std::min(a.max, b.max), a.bits | b.bits);
    case Op::umax:
    case Op::imax: return make_range(std::max(a.min, b.min), std::max(a.max, b.max), a.bits | b.bits);
    case Op::iand: return make_range(0, std::min(a.max, b.max), a.bits & b.bits);
    case Op::ior: return make_range(std::max(a.min, b.min), top, a.bits | b.bits);
    case Op::ixor: return make_range(0, top, a.bits | b.bits);
    case Op::ishl: {
      if (b.max >= width) return {};
      const Range range = wrapped(a_min << b.min, a_max << b.max, top, trailing_zeros(a) + b.min);
      return b.is_constant() ? make_range(range.min, range.max, a.bits << b.min) : range;
    }
    case Op::ushr:
    case Op::ishr:
      if (b.max >= width) return {};
      return make_range(a.min >> b.max, a.max >> b.min, b.is_constant() ? a.bits >> b.min : top);
    default: return {};
  }
}

Range ValueRanges::of_instruction(const Instr* instr) const {
  const uint32_t subgroups = divide_up(shader_.invocations(), shader_.subgroup_size);
  switch (instr->op) {
    case Op::local_invocation_index: return make_range(0, shader_.invocations() - 1);
    case Op::subgroup_invocation:
      return make_range(0, is_in_collective(instr) ? kMaxLanes - 1 : shader_.subgroup_size - 1);
    case Op::slice_start:
      return make_range(0, shader_.invocations(instr->scope()) - 1, ~uint64_t{instr->align() - 1});
    case Op::subgroup_id: return make_range(0, subgroups - 1);
    case Op::subgroup_count: return exactly(subgroups);
    case Op::bit_count: return make_range(0, std::popcount((*this)[instr->arg(0)].bits));
    case Op::lanes: {
      Range all{~uint64_t{0}, 0, 0};
      for (Value lane : instr->args())
        all = {std::min(all.min, lane->bits()), std::max(all.max, lane->bits()), all.bits | lane->bits()};
      return all;
    }
    case Op::read_lane:
    case Op::permute: return (*this)[instr->arg(0)];
    case Op::select: {
      const Range a = (*this)[instr->arg(1)], b = (*this)[instr->arg(2)];
      return {std::min(a.min, b.min), std::max(a.max, b.max), a.bits | b.bits};
    }
    case Op::u2u:
    case Op::i2i: {
      const Range a = (*this)[instr->arg(0)];
      const bool is_extended = instr->op == Op::i2i && a.max > largest_signed(instr->arg(0));
      if (is_extended || a.max > largest(instr))
        return make_range(0, largest(instr), ~low_mask(trailing_zeros(a)));
      return a;
    }
    case Op::ieq:
    case Op::ine:
    case Op::ult:
    case Op::uge:
    case Op::ilt:
    case Op::ige: return of_comparison(instr);
    default: return instr->is(Trait::alu) && instr->arg_count() == 2 ? of_arithmetic(instr) : Range{};
  }
}

}  // namespace tessera::analysis
