#include "compiler/analysis/lane_shape.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/evaluate.h"
#include "util/bits.h"

namespace tessera::analysis {

using namespace ir;

namespace {

constexpr int kUnconfined = 64;
constexpr int kMaxRuns = 4;

LaneShape with_residue(LaneShape shape, uint64_t residue, unsigned known_bits) {
  shape.known_bits = shape.run_starts != 0 ? 0 : std::min(known_bits, 32U);
  shape.residue = residue & low_mask(shape.known_bits);
  return shape;
}

LaneShape likely(LaneShape shape) {
  shape.holds = false;
  return shape;
}

// Lane `lane`'s value, if the base's unknown bits are 0.
int64_t low_part(const LaneShape& x, unsigned lane) { return int64_t{x.residue} + (*x.offsets)[lane]; }

}  // namespace

LaneShape LaneShape::uniform(uint32_t residue, unsigned known_bits) {
  return with_residue({.offsets = &kSameInAllLanes, .holds = true}, residue, known_bits);
}

uint32_t LaneShape::leader(uint32_t lane) const {
  return std::bit_width((run_starts | 1U) & low_mask(lane + 1)) - 1;
}

unsigned LaneShape::trailing_zeros() const {
  return std::min<unsigned>(known_bits, std::countr_zero(residue));
}

LaneShape meet(const LaneShape& a, const LaneShape& b) {
  if (a.offsets == nullptr || b.offsets == nullptr || *a.offsets != *b.offsets ||
      a.run_starts != b.run_starts)
    return {};
  const unsigned agreeing = std::countr_zero(a.residue ^ b.residue);
  return with_residue(b.holds ? a : likely(a), a.residue,
                      std::min<unsigned>(std::min(a.known_bits, b.known_bits), agreeing));
}

// `wraps` says that the value has 32 bits, so that an offset need not fit.
template <class Offset>
LaneShape LaneShapes::with_offsets(LaneShape shape, bool wraps, const Offset& offset) {
  LaneOffsets offsets{};
  const int64_t first = offset(0);
  for (unsigned lane = 1; lane < lanes_; ++lane) {
    const int64_t wide = offset(lane) - first;
    offsets[lane] = static_cast<int32_t>(wide);
    if (!wraps && offsets[lane] != wide) return {};
  }
  shape.offsets = offsets == kSameInAllLanes ? &kSameInAllLanes : &offsets_.emplace_back(offsets);
  return shape;
}

// The fewest low bits outside which all lanes are known to agree.
int LaneShapes::confinement(const LaneShape& x) const {
  if (x.is_flat()) return 0;
  if (x.run_starts != 0) return kUnconfined;
  uint64_t differing = 0;
  for (unsigned lane = 1; lane < lanes_; ++lane) differing |= low_part(x, lane) ^ x.residue;
  const int bits = std::bit_width(differing);
  return bits <= std::min<int>(x.known_bits, 31) ? bits : kUnconfined;
}

LaneShape LaneShapes::consecutive() {
  return with_offsets(LaneShape::uniform(0, std::countr_zero(lanes_)), true,
                      [](unsigned lane) { return lane; });
}

LaneShape LaneShapes::of_constants(ValueSpan constants) {
  return with_offsets(LaneShape::uniform(constants[0]->bits(), 32), constants[0]->type == Scalar::i32,
                      [&](unsigned lane) { return constants[lane]->signed_value(); });
}

LaneShape LaneShapes::evaluated(const Instr* instr, std::span<const LaneShape> operands) {
  auto value = [&](unsigned lane) -> int64_t {
    uint64_t bits[4]{};
    for (size_t i = 0; i < operands.size(); ++i) bits[i] = static_cast<uint32_t>(low_part(operands[i], lane));
    return static_cast<uint32_t>(evaluate(instr->op, Scalar::i32, Scalar::i32, bits));
  };
  LaneShape shape = LaneShape::uniform(value(0), 32);
  shape.holds = std::ranges::all_of(operands, &LaneShape::holds);
  return with_offsets(shape, true, value);
}

LaneShape LaneShapes::sum(const LaneShape& a, const LaneShape& b, int sign, bool wraps) {
  LaneShape shape = with_residue(b.holds ? a : likely(a), a.residue + sign * b.residue,
                                 std::min(a.known_bits, b.known_bits));
  shape.run_starts |= b.run_starts;
  if (b.is_flat()) return shape;
  if (a.is_flat() && sign > 0) {
    shape.offsets = b.offsets;
    return shape;
  }
  return with_offsets(shape, wraps,
                      [&](unsigned lane) { return (*a.offsets)[lane] + int64_t{sign} * (*b.offsets)[lane]; });
}

// Of a 64-bit factor only a constant below 2^31 counts as known.
LaneShape LaneShapes::product(const LaneShape& a, const LaneShape& b, bool wraps) {
  if (!b.is_flat()) return a.is_flat() ? product(b, a, wraps) : LaneShape{};
  const LaneShape shape =
      with_residue(b.holds ? a : likely(a), a.residue * b.residue,
                   std::min(a.known_bits + b.trailing_zeros(), b.known_bits + a.trailing_zeros()));
  if (a.is_flat()) return shape;
  const bool is_known = b.known_bits == 32;
  if (!is_known) {
    uint16_t steps = a.run_starts;
    for (unsigned lane = 1; lane < lanes_; ++lane)
      steps |= ((*a.offsets)[lane] != (*a.offsets)[lane - 1] ? 1 : 0) << lane;
    if (std::popcount(steps) < kMaxRuns)
      return {.offsets = &kSameInAllLanes, .run_starts = steps, .holds = shape.holds};
  }
  const int64_t factor = is_known ? static_cast<int32_t>(b.residue) : int64_t{1} << b.trailing_zeros();
  return with_offsets(is_known ? shape : likely(shape), wraps,
                      [&](unsigned lane) { return (*a.offsets)[lane] * factor; });
}

LaneShape LaneShapes::shifted_right(const LaneShape& x, unsigned count) {
  const LaneShape shape =
      with_residue(x, uint64_t{x.residue} >> count, x.known_bits - std::min<unsigned>(x.known_bits, count));
  if (x.is_flat()) return shape;
  return with_offsets(confinement(x) != kUnconfined ? shape : likely(shape), false,
                      [&](unsigned lane) { return low_part(x, lane) >> count; });
}

LaneShape LaneShapes::bitwise(Op op, const LaneShape& x, const LaneShape& y) {
  auto apply = [&](auto a, auto b) { return op == Op::iand ? a & b : op == Op::ior ? a | b : a ^ b; };
  auto unknown = [](const LaneShape& s) { return static_cast<uint32_t>(~low_mask(s.known_bits)); };
  // The bits that may be 1 in some lane, and those that may differ between lanes.
  auto differing = [&](const LaneShape& s) { return static_cast<uint32_t>(low_mask(confinement(s))); };
  auto possible = [&](const LaneShape& s) { return s.residue | unknown(s) | differing(s); };
  if (op != Op::iand && (possible(x) & possible(y)) == 0) return sum(x, y, 1, true);

  uint32_t open = unknown(x) | unknown(y);
  if (op == Op::iand) open &= (x.residue | unknown(x)) & (y.residue | unknown(y));
  LaneShape shape =
      with_residue(y.holds ? x : likely(x), apply(x.residue, y.residue), std::countr_zero(open));
  if (x.is_flat() && y.is_flat()) return shape;
  if (x.is_flat()) return bitwise(op, y, x);
  if (x.run_starts != 0 || y.run_starts != 0)
    return y.is_flat() ? likely(with_residue(x, 0, 0)) : LaneShape{};
  // A mask that is known only at run time most likely keeps the bits that tell lanes apart.
  const uint32_t guess = op == Op::iand && y.is_flat() ? unknown(y) : 0;

  // Each bit of the result must be known in every lane, or the same in all.
  uint32_t doubtful = (unknown(x) | unknown(y)) & (differing(x) | differing(y));
  if (op == Op::iand) doubtful &= possible(x) & possible(y);
  return with_offsets(doubtful == 0 ? shape : likely(shape), true, [&](unsigned lane) -> int64_t {
    return static_cast<uint32_t>(apply(low_part(x, lane), low_part(y, lane) | guess));
  });
}

LaneShape LaneShapes::extended(const LaneShape& x) const {
  return with_residue(confinement(x) != kUnconfined ? x : likely(x), x.residue,
                      std::min<unsigned>(x.known_bits, 31));
}

// Of a < b: a slice that lies within an aligned block is on one side of any bound between blocks.
LaneShape LaneShapes::compared(const LaneShape& a, const LaneShape& b) const {
  if (!a.is_certain() || !b.is_certain()) return likely(LaneShape::uniform());
  const bool is_one_sided = b.is_flat() ? confinement(a) <= static_cast<int>(b.trailing_zeros())
                                        : a.is_flat() && confinement(b) <= std::countr_one(a.residue);
  return is_one_sided ? LaneShape::uniform() : likely(LaneShape::uniform());
}

LaneShape LaneShapes::of_integer_op(const Instr* instr, std::span<const LaneShape> operands) {
  const bool is_narrow = instr->type == Scalar::i32;
  const LaneShape& x = operands.front();
  const LaneShape& y = operands.back();
  const unsigned count = y.residue;
  const bool has_count = y.is_uniform() && y.known_bits == 32 && count < 32;
  const unsigned source_bits = instr->arg(0)->type.bits();
  switch (instr->op) {
    case Op::iadd: return sum(x, y, 1, is_narrow);
    case Op::isub: return sum(x, y, -1, is_narrow);
    case Op::ineg: return sum(LaneShape::uniform(0, 32), x, -1, is_narrow);
    case Op::imul: return product(x, y, is_narrow);
    case Op::ishl:
      return has_count && count < 31 ? product(x, LaneShape::uniform(1U << count, 32), is_narrow)
                                     : LaneShape{};
    case Op::ushr:
    case Op::ishr:
      return has_count ? shifted_right(x, count) : y.is_flat() ? likely(LaneShape::uniform()) : LaneShape{};
    case Op::iand:
    case Op::ior:
    case Op::ixor: return is_narrow ? bitwise(instr->op, x, y) : LaneShape{};
    case Op::u2u:
    case Op::i2i: return source_bits < 32 ? LaneShape{} : is_narrow ? x : extended(x);
    // A slice seldom straddles the end of a row, or reaches a clamp.
    case Op::udiv:
    case Op::idiv:
    case Op::umul_high:
    case Op::imul_high: return y.is_flat() ? likely(LaneShape::uniform()) : LaneShape{};
    case Op::umod:
    case Op::irem:
    case Op::imod: return y.is_flat() ? likely(with_residue(x, 0, 0)) : LaneShape{};
    case Op::umin:
    case Op::umax:
    case Op::imin:
    case Op::imax:
      return x.is_flat() || y.is_flat() ? likely(with_residue(y.is_flat() ? x : y, 0, 0)) : LaneShape{};
    default: return {};
  }
}

LaneShape LaneShapes::of_alu(const Instr* instr, std::span<const LaneShape> operands) {
  if (instr->op == Op::select) {
    const LaneShape &a = operands[1], &b = operands[2];
    if (operands[0].is_uniform() && meet(a, b).offsets != nullptr) return meet(a, b);
    if (!operands[0].offsets || !a.offsets || !b.offsets || instr->type != Scalar::i32) return {};
    return likely(with_residue(a.is_flat() ? b : a, 0, 0));
  }
  if (std::ranges::any_of(operands, [](const LaneShape& x) { return x.offsets == nullptr; })) return {};
  if (instr->op == Op::ult || instr->op == Op::uge || instr->op == Op::ilt || instr->op == Op::ige) {
    return compared(operands[0], operands[1]);
  }
  if (instr->type == Scalar::boolean) return likely(LaneShape::uniform());
  if (instr->type != Scalar::i32 && instr->type != Scalar::i64) return {};
  const bool are_known = std::ranges::all_of(operands, [](const LaneShape& x) { return x.known_bits == 32; });
  const bool are_narrow = instr->type == Scalar::i32 && instr->source_type() == Scalar::i32;
  if (are_known && are_narrow) return evaluated(instr, operands);
  LaneShape shape = of_integer_op(instr, operands);
  if (!shape.holds && std::ranges::all_of(operands, &LaneShape::is_uniform)) return LaneShape::uniform();
  // All 32 bits known means a constant, which a 64-bit result need not be.
  if (instr->type == Scalar::i64)
    shape = with_residue(shape, shape.residue, std::min<unsigned>(shape.known_bits, 31));
  return shape;
}

}  // namespace tessera::analysis
