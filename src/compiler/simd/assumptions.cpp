#include "compiler/simd/assumptions.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/opt/effects.h"
#include "util/bits.h"

namespace tessera::simd {

using namespace ir;
using analysis::LaneShape;

namespace {

constexpr unsigned kMaxDepth = 48;
// Below this, neither a signed nor an unsigned value wraps within a slice.
constexpr uint32_t kSmall = 1U << 30;
// Lanes seldom straddle the end of a row that is this many vectors long.
constexpr uint32_t kLongRow = 8;

bool is_clamp(Op op) { return op == Op::umin || op == Op::umax || op == Op::imin || op == Op::imax; }
bool is_division(Op op) { return op == Op::udiv || op == Op::idiv || op == Op::umod || op == Op::irem; }
bool is_right_shift(Op op) { return op == Op::ushr || op == Op::ishr; }

// The most that any lane has in the bits `lost`, if the base's unknown bits are 0.
uint32_t greatest_remainder(const LaneShape& x, uint32_t lost) {
  uint32_t greatest = 0;
  for (int32_t offset : *x.offsets) greatest = std::max(greatest, (x.residue + offset) & lost);
  return greatest;
}

LaneShape certain(LaneShape shape) {
  shape.holds = true;
  return shape;
}

}  // namespace

bool Assumptions::is_available(Value value) {
  if (!is_later_(value)) return true;
  if (const auto known = is_available_.find(value); known != is_available_.end()) return known->second;
  ++depth_;
  const bool result = depth_ < kMaxDepth && opt::can_speculate(value) &&
                      std::ranges::all_of(value->args(), [&](Value arg) { return is_available(arg); });
  --depth_;
  return is_available_[value] = result;
}

Value Assumptions::available(Value value) {
  if (!is_later_(value)) return value;
  if (Value copy = available_[value]) return copy;
  Values args;
  for (Value arg : value->args()) args.push_back(available(arg));
  Instr* copy = b_.emit(*value, value->type, args);
  copy->mode = value->mode;
  return available_[value] = copy;
}

std::optional<LaneShape> Assumptions::shape(Value value) {
  const Entry& found = entry(value);
  return found.basis != Basis::none ? std::optional(found.shape) : std::nullopt;
}

const Assumptions::Entry& Assumptions::entry(Value value) {
  if (const auto known = entries_.find(value); known != entries_.end()) return known->second;
  ++depth_;
  const Entry derived = depth_ < kMaxDepth ? derive(value) : Entry{};
  --depth_;
  return entries_[value] = derived;
}

// A bet that often loses would send every access under the test the slow way.
bool Assumptions::has_scalar_test(const Instr* instr) {
  if (instr->source_type() != Scalar::i32) return false;
  const bool is_swapped = instr->is(Trait::commutative) && entry(instr->arg(0)).shape.is_flat();
  const Entry& x = entry(instr->arg(is_swapped ? 1 : 0));
  const auto [low, high] = std::ranges::minmax(*x.shape.offsets);
  if (int64_t{high} - low >= kSmall) return false;
  if (instr->op == Op::u2u || instr->op == Op::i2i) return true;
  if (instr->arg_count() != 2) return false;
  Value y = instr->arg(is_swapped ? 0 : 1);
  if (!entry(y).shape.is_flat()) return false;
  // A stride that is applied to a coordinate split from an index is most often 1; others are a matrix's
  // pitch.
  if (instr->op == Op::imul) return x.basis != Basis::known;
  if (is_division(instr->op)) return !y->is_constant() || y->bits() >= kLongRow * b_.width;
  if (!is_right_shift(instr->op) || !y->is_constant()) return is_clamp(instr->op);
  // Lanes that fill a field of bits suggest an aligned base; a multiply that stands for a division does not.
  const uint32_t field = greatest_remainder(x.shape, low_mask(y->bits() % 32));
  return (field & (field + (field & (0 - field)))) == 0;
}

Assumptions::Entry Assumptions::derive(Value value) {
  const LaneShape likely = uniformity_.shape(value);
  if (likely.offsets == nullptr || likely.run_starts != 0) return {};
  if (likely.is_certain()) return is_available(value) ? Entry{Basis::known, likely} : Entry{};
  const bool is_shifted_out = is_right_shift(value->op) && !value->arg(1)->is_constant();
  if (!value->is(Trait::alu) || value->op == Op::select || is_shifted_out) {
    // What an `if` has computed in vectors is paid for, and testing it saves too little.
    const bool is_merged = value->op == Op::result && value->target()->op == Op::if_;
    if (is_merged || !is_available(value) || value->type != Scalar::i32) return {};
    return {Basis::vector, {.offsets = likely.offsets, .holds = true}};
  }
  LaneShape operands[4];
  for (unsigned i = 0; i < value->arg_count(); ++i) {
    const Entry& operand = entry(value->arg(i));
    if (operand.basis == Basis::none) return {};
    operands[i] = operand.shape;
  }
  const LaneShape derived = shapes_.of_alu(value, {operands, value->arg_count()});
  if (derived.is_certain()) return {Basis::operands, derived};
  const bool can_test = derived.offsets != nullptr && derived.run_starts == 0 && has_scalar_test(value);
  return can_test ? Entry{Basis::scalar, certain(derived)} : Entry{};
}

Value Assumptions::base(Value value, Bases& bases, FunctionRef<Value(Value)> copy) {
  if (uniformity_.is_uniform(value)) return copy(value);
  if (value->op == Op::lanes) return value->arg(0);
  if (Value known = bases[value]) return known;
  const Basis basis = entry(value).basis;
  if (basis == Basis::vector || !value->is(Trait::alu)) return bases[value] = b_.in_lane(available(value), 0);
  Values args;
  for (Value arg : value->args()) args.push_back(base(arg, bases, copy));
  return bases[value] = b_.alu(value->op, args, value->type.scalar);
}

Value Assumptions::base(Value value, FunctionRef<Value(Value)> copy) {
  return base(value, late_bases_, copy);
}

Value Assumptions::early_base(Value value) {
  return base(value, early_bases_, [&](Value later) { return available(later); });
}

void Assumptions::require(Value condition) {
  conditions_ = conditions_ ? b_.both(conditions_, condition) : condition;
}

void Assumptions::require_clear(Value value, uint32_t bits) {
  Value& all = must_be_clear_[bits];
  all = all ? b_.ior(all, value) : value;
}

void Assumptions::add_scalar_test(const Instr* instr) {
  const bool is_swapped = instr->is(Trait::commutative) && entry(instr->arg(0)).shape.is_flat();
  Value operand = instr->arg(is_swapped ? 1 : 0);
  Value y = early_base(instr->arg(is_swapped ? 0 : instr->arg_count() - 1));
  if (instr->op == Op::imul)
    return require(
        b_.ieq(y, 1U << std::min(31U, entry(instr->arg(is_swapped ? 0 : 1)).shape.trailing_zeros())));

  const LaneShape x = entry(operand).shape;
  const auto [low, high] = std::ranges::minmax(*x.offsets);
  Value least = b_.iadd(early_base(operand), low);
  if (is_right_shift(instr->op)) {
    // The unknown bits that are shifted out may add only so much that no lane carries.
    const uint32_t lost = low_mask(y->bits() % 32);
    const uint32_t slack = lost - greatest_remainder(x, lost);
    return require_clear(b_.isub(least, (x.residue + low) & lost), (lost & ~slack) | (0 - kSmall));
  }
  require_clear(least, 0 - kSmall);
  // The rest are monotonic, so the lanes at both ends speak for all.
  Value greatest = b_.iadd(least, high - low);
  if (is_clamp(instr->op)) {
    Value extreme = instr->op == Op::umin || instr->op == Op::imin ? greatest : least;
    require(b_.ieq(b_.alu(instr->op, {extreme, y}), extreme));
  } else if (is_division(instr->op)) {
    require_clear(y, 0 - kSmall);
    require(b_.ult(b_.iadd(b_.umod(least, y), high - low), y));
  }
}

void Assumptions::assume(Value value) {
  Entry& found = entries_.at(value);
  if (found.basis == Basis::known || std::exchange(found.is_assumed, true)) return;
  if (found.basis == Basis::vector) {
    Value expected = b_.iadd(early_base(value), b_.offsets(Scalar::i32, *found.shape.offsets));
    return require(b_.all_lanes(b_.ieq(available(value), expected)));
  }
  for (Value arg : value->args()) assume(arg);
  if (found.basis == Basis::scalar) add_scalar_test(value);
}

Value Assumptions::test() {
  Value stray = b_.i32(0);
  for (const auto& [bits, all] : must_be_clear_) stray = b_.ior(stray, b_.iand(all, bits));
  require(b_.ieq(stray, 0));
  return conditions_;
}

}  // namespace tessera::simd
