// Uses what is known about the ranges of integers: comparisons, masks and clamps that cannot matter go, and
// signed operations on values that cannot be negative become unsigned.
#include <algorithm>
#include <bit>

#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/builder.h"
#include "compiler/opt/passes.h"
#include "util/bits.h"

namespace tessera::opt {
namespace {

using namespace ir;
using analysis::Range;
using analysis::ValueRanges;

Op unsigned_twin(Op op) {
  switch (op) {
    case Op::idiv: return Op::udiv;
    case Op::irem:
    case Op::imod: return Op::umod;
    case Op::ishr: return Op::ushr;
    case Op::i2i: return Op::u2u;
    default: return op;
  }
}

// The operand that a binary op is known to give.
Value chosen_operand(const ValueRanges& ranges, const Instr* instr) {
  Value x = instr->arg(0), y = instr->arg(1);
  const Range a = ranges[x], b = ranges[y];
  const bool is_positive = std::max(a.max, b.max) <= low_mask(instr->type.bits() - 1);
  const bool is_ordered = instr->op == Op::umin || instr->op == Op::umax || is_positive;
  switch (instr->op) {
    case Op::iand: return b.is_constant() && (a.bits & ~b.min) == 0 ? x : nullptr;
    case Op::umod: return a.max < b.min ? x : nullptr;
    case Op::umin:
    case Op::imin: return !is_ordered ? nullptr : a.max <= b.min ? x : b.max <= a.min ? y : nullptr;
    case Op::umax:
    case Op::imax: return !is_ordered ? nullptr : a.max <= b.min ? y : b.max <= a.min ? x : nullptr;
    default: return nullptr;
  }
}

// (a + j) >> k is (a >> k) + (j >> k) if nothing carries, so the copies of an unrolled loop share the shift.
bool split_shifted_sum(Shader& shader, const ValueRanges& ranges, Instr* instr) {
  Value sum = instr->arg(0), count = instr->arg(1);
  if (sum->op != Op::iadd || !sum->arg(1)->is_constant() || !count->is_constant()) return false;
  if ((sum->arg(1)->bits() & low_mask(count->bits())) != 0 || !ranges.cannot_wrap(sum)) return false;
  Builder b(shader);
  b.stand_in_for(instr);
  instr->op = Op::iadd;
  shader.set_args(instr, {b.ushr(sum->arg(0), count), b.ushr(sum->arg(1), count)});
  return true;
}

// A value with the same lowest `count` bits, less the terms that lie wholly above them. Those are often what
// changes in a loop, or between its unrolled copies.
Value lowest_bits(Builder& b, const ValueRanges& ranges, Value value, unsigned count, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 4;
  if (count >= 32 || depth > kMaxDepth) return value;
  auto is_above = [&](Value term) { return (ranges[term].bits & low_mask(count)) == 0; };
  auto operand = [&](unsigned index, unsigned bits) {
    return lowest_bits(b, ranges, value->arg(index), bits, depth + 1);
  };
  if (value->op == Op::param && value->target()->op == Op::loop) {
    const Instr *loop = value->target(), *last = loop->region().last;
    if (last->op != Op::continue_ || last->target() != loop) return value;
    const Instr* next = last->arg(value->index());
    const bool stays = next->op == Op::iadd && next->arg(0) == value && next->arg(1)->is_constant() &&
                       is_above(next->arg(1));
    return stays && ranges.has_one_continue(loop) ? loop->arg(value->index()) : value;
  }
  if (value->op == Op::iadd) {
    if (is_above(value->arg(0)) || is_above(value->arg(1))) return operand(is_above(value->arg(0)), count);
    Value x = operand(0, count), y = operand(1, count);
    return x == value->arg(0) && y == value->arg(1) ? value : b.iadd(x, y);
  }
  if (value->op != Op::ushr || !value->arg(1)->is_constant() || value->arg(1)->bits() >= 32) return value;
  Value x = operand(0, count + static_cast<unsigned>(value->arg(1)->bits()));
  return x == value->arg(0) ? value : b.ushr(x, value->arg(1));
}

bool drop_masked_terms(Shader& shader, const ValueRanges& ranges, Instr* instr) {
  if (instr->type != Scalar::i32 || !instr->arg(1)->is_constant()) return false;
  Builder b(shader);
  b.stand_in_for(instr);
  Value simpler = lowest_bits(b, ranges, instr->arg(0), std::bit_width(instr->arg(1)->bits()));
  if (simpler == instr->arg(0)) return false;
  instr->set_arg(0, simpler);
  return true;
}

bool fold_alu(Shader& shader, const ValueRanges& ranges, Instr* instr) {
  const Range range = ranges[instr];
  Value same = range.is_constant()       ? shader.constant(instr->type.scalar, range.min)
               : instr->arg_count() == 2 ? chosen_operand(ranges, instr)
                                         : nullptr;
  if (same != nullptr) {
    instr->replace_with(same);
    return true;
  }
  // As a sum, the constant can become an address's displacement.
  if (instr->op == Op::ior && instr->type == Scalar::i32 && instr->arg(1)->is_constant() &&
      (ranges[instr->arg(0)].bits & instr->arg(1)->bits()) == 0) {
    instr->op = Op::iadd;
    return true;
  }
  if (instr->op == Op::iand) return drop_masked_terms(shader, ranges, instr);
  if (instr->op == Op::ushr) return split_shifted_sum(shader, ranges, instr);
  if (unsigned_twin(instr->op) == instr->op) return false;
  for (Value arg : instr->args()) {
    if (ranges[arg].max > low_mask(arg->type.bits() - 1)) return false;
  }
  instr->op = unsigned_twin(instr->op);
  return true;
}

}  // namespace

bool fold_ranges(Shader& shader) {
  bool changed = false;
  const ValueRanges walk(shader, [&](const ValueRanges& ranges, Instr* instr) {
    if (!instr->type.is_scalar() || is_float(instr->type.scalar)) return;
    if (instr->is(Trait::alu)) {
      changed |= fold_alu(shader, ranges, instr);
    } else if (instr->op == Op::local_invocation_index || instr->op == Op::subgroup_id) {
      if (!ranges[instr].is_constant()) return;
      instr->replace_with(shader.constant(Scalar::i32, 0));
      changed = true;
    }
  });
  return changed;
}

}  // namespace tessera::opt
