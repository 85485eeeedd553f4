// Integer division without a divider: by constants as in Granlund and Montgomery, "Division by Invariant
// Integers using Multiplication", and otherwise from a reciprocal that leaves loops with its divisor.
#include <bit>

#include "compiler/ir/arithmetic.h"
#include "compiler/lower/alu/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;

// x / divisor is x * factor >> shift for every x up to the largest dividend.
struct Magic {
  UnsignedWide factor;
  unsigned shift;
};

Magic find_magic(uint64_t divisor, uint64_t largest, unsigned least_shift) {
  for (unsigned shift = least_shift;; ++shift) {
    const UnsignedWide power = UnsignedWide{1} << shift;
    const UnsignedWide factor = (power - 1) / divisor + 1;
    if ((factor * divisor - power) * largest < power) return {factor, shift};
  }
}

Value unsigned_quotient(Builder& b, Value x, uint64_t divisor, uint64_t largest) {
  const unsigned bits = x->type.bits();
  if (std::has_single_bit(divisor)) return b.ushr(x, std::countr_zero(divisor));
  if (divisor > largest / 2) return b.select(b.uge(x, divisor), b.literal(x->type.scalar, 1), 0);
  // A small dividend needs only the low half of the product.
  if (largest >> bits / 2 == 0) {
    const Magic small = find_magic(divisor, largest, 0);
    if (small.shift < bits && small.factor * largest >> bits == 0) {
      return b.ushr(b.imul(x, static_cast<uint64_t>(small.factor)), small.shift);
    }
  }
  const Magic magic = find_magic(divisor, largest, bits);
  const bool fits = magic.factor >> bits == 0;
  if (const int zeros = std::countr_zero(divisor); !fits && zeros != 0) {
    return unsigned_quotient(b, b.ushr(x, zeros), divisor >> zeros, largest >> zeros);
  }
  Value high = b.umul_high(x, static_cast<uint64_t>(magic.factor));
  if (fits) return b.ushr(high, magic.shift - bits);
  // The factor's top bit adds x, and averaging keeps the carry.
  return b.ushr(b.iadd(b.ushr(b.isub(x, high), 1), high), magic.shift - bits - 1);
}

Value signed_quotient(Builder& b, Value x, int64_t divisor) {
  const unsigned bits = x->type.bits();
  const uint64_t magnitude = divisor < 0 ? 0 - static_cast<uint64_t>(divisor) : divisor;
  Value quotient = x;
  if (!std::has_single_bit(magnitude)) {
    const Magic magic = find_magic(magnitude, uint64_t{1} << (bits - 1), bits);
    Value high = b.imul_high(x, static_cast<uint64_t>(magic.factor));
    if (magic.factor >> (bits - 1) != 0) high = b.iadd(high, x);
    high = b.ishr(high, magic.shift - bits);
    quotient = b.iadd(high, b.ushr(x, bits - 1));
  } else if (const unsigned shift = std::countr_zero(magnitude); shift != 0) {
    quotient = b.ishr(b.iadd(x, b.ushr(b.ishr(x, bits - 1), bits - shift)), shift);
  }
  return divisor < 0 ? b.ineg(quotient) : quotient;
}

// From the remainder that has the dividend's sign.
Value with_divisors_sign(Builder& b, Value remainder, Value divisor) {
  Value is_wrong = nullptr;
  if (divisor->is_constant()) {
    is_wrong = divisor->signed_value() > 0 ? b.ilt(remainder, 0) : b.ilt(0, remainder);
  } else {
    Value signs_differ = b.ilt(b.ixor(remainder, divisor), 0);
    is_wrong = b.iand(signs_differ, b.ine(remainder, 0));
  }
  return b.select(is_wrong, b.iadd(remainder, divisor), remainder);
}

struct Division {
  Value quotient;
  Value remainder;
};

// For a quotient that may be one too small.
Division correct(Builder& b, Division estimate, Value divisor) {
  Value is_short = b.uge(estimate.remainder, divisor);
  return {b.select(is_short, b.iadd(estimate.quotient, 1), estimate.quotient),
          b.select(is_short, b.isub(estimate.remainder, divisor), estimate.remainder)};
}

// Rodeheffer, "Software Integer Division": a reciprocal just under 2^32 / divisor, and one Newton step.
Division divide_words(Builder& b, Value x, Value divisor) {
  Value inverse = b.f2u(Scalar::i32, b.fmul(b.frcp(b.u2f(Scalar::f32, divisor)), 0x1p32 - 0x1p9));
  inverse = b.iadd(inverse, b.umul_high(inverse, b.imul(inverse, b.ineg(divisor))));
  Value quotient = b.umul_high(x, inverse);
  return correct(b, correct(b, {quotient, b.isub(x, b.imul(quotient, divisor))}, divisor), divisor);
}

// The reciprocal is made small by more than all rounding errors, so each step finds 48 bits from below.
Division divide_pairs(Builder& b, Value x, Value divisor) {
  Value inverse = b.fmul(b.frcp(b.u2f(Scalar::f64, divisor)), 1 - 0x1p-50);
  Division estimate = {b.i64(0), x};
  for (unsigned step = 0; step < 2; ++step) {
    Value digits = b.f2u(Scalar::i64, b.fmul(b.u2f(Scalar::f64, estimate.remainder), inverse));
    estimate = {b.iadd(digits, estimate.quotient), b.isub(estimate.remainder, b.imul(digits, divisor))};
  }
  return correct(b, estimate, divisor);
}

}  // namespace

bool is_integer_division(Op op) {
  return op == Op::udiv || op == Op::umod || op == Op::idiv || op == Op::irem || op == Op::imod;
}

Value divide_by_constant(Builder& b, const Instr* instr, uint64_t largest) {
  const Op op = instr->op;
  Value x = instr->arg(0), divisor = instr->arg(1);
  Value quotient = op == Op::udiv || op == Op::umod ? unsigned_quotient(b, x, divisor->bits(), largest)
                                                    : signed_quotient(b, x, divisor->signed_value());
  if (op == Op::udiv || op == Op::idiv) return quotient;
  Value remainder = b.isub(x, b.imul(quotient, divisor));
  return op == Op::imod ? with_divisors_sign(b, remainder, divisor) : remainder;
}

Value lower_division(Builder& b, const Instr* instr) {
  const Op op = instr->op;
  Value x = instr->arg(0), divisor = instr->arg(1);
  b.mode = Mode::exact;
  if (op == Op::udiv || op == Op::umod) {
    const Division division =
        x->type == Scalar::i32 ? divide_words(b, x, divisor) : divide_pairs(b, x, divisor);
    return op == Op::udiv ? division.quotient : division.remainder;
  }
  Value magnitude = b.iabs(x);
  magnitude = b.alu(op == Op::idiv ? Op::udiv : Op::umod, {magnitude, b.iabs(divisor)});
  Value is_negative = b.ilt(op == Op::idiv ? b.ixor(x, divisor) : x, 0);
  Value result = b.select(is_negative, b.ineg(magnitude), magnitude);
  return op == Op::imod ? with_divisors_sign(b, result, divisor) : result;
}

}  // namespace tessera::lower
