// Narrow floats as f32, exponents by their bits, and f64 quotients and roots from f32 estimates.
#include <cmath>

#include "compiler/lower/alu/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;

Value as_f32(Builder& b, const Instr* instr) {
  Value args[3];
  for (unsigned i = 0; i < instr->arg_count(); ++i) {
    args[i] = is_float(instr->arg(i)->type.scalar) ? b.f2f(Scalar::f32, instr->arg(i)) : instr->arg(i);
  }
  Value result = b.alu(instr->op, ValueSpan(args, instr->arg_count()));
  return is_float(instr->type.scalar) ? b.f2f(instr->type.scalar, result) : result;
}

// The 32 bits of an f32 or an f64 that hold its sign and its exponent.
struct TopWord {
  explicit TopWord(Scalar scalar)
      : type(scalar), bias(float_format(scalar).bias()), shift(float_format(scalar).mantissa_bits % 32) {}

  Value of(Builder& b, Value x) const {
    return type == Scalar::f32 ? b.bitcast(Scalar::i32, x) : b.high32(b.bitcast(Scalar::i64, x));
  }
  Value replace(Builder& b, Value x, Value word) const {
    if (type == Scalar::f32) return b.bitcast(type, word);
    return b.bitcast(type, b.pack64(b.u2u(Scalar::i32, b.bitcast(Scalar::i64, x)), word));
  }
  Value power_of_two(Builder& b, Value exponent) const {
    return replace(b, b.constant(type, 0), b.ishl(b.iadd(exponent, bias), shift));
  }

  Scalar type;
  int bias;
  unsigned shift;
};

// In three steps, since it takes more than two of the largest powers to cross the whole range.
Value scale(Builder& b, Value x, Value exponent) {
  const TopWord top(x->type.scalar);
  const int reach = 3 * (top.bias - 3);
  exponent = b.imin(b.imax(exponent, -reach), reach);
  Value third = b.ishr(b.imul(exponent, 0x5555), 16);
  Value power = top.power_of_two(b, third);
  x = b.fmul(b.fmul(x, power), power);
  return b.fmul(x, top.power_of_two(b, b.isub(exponent, b.ishl(third, 1))));
}

struct Split {
  Value mantissa;
  Value exponent;
};

// Zeros, infinities and NaNs are their own mantissas, with an exponent of 0.
Split split(Builder& b, Value x) {
  constexpr int kLift = 64;
  const TopWord top(x->type.scalar);
  Value is_tiny = b.flt(b.fabs(x), std::ldexp(1.0, 1 - top.bias));
  Value normal = b.select(is_tiny, b.fmul(x, std::ldexp(1.0, kLift)), x);
  Value word = top.of(b, normal);
  const uint32_t all_ones = 2 * top.bias + 1;
  Value field = b.iand(b.ushr(word, top.shift), all_ones);
  Value is_ordinary = b.ult(b.isub(field, 1), all_ones - 1);
  Value exponent = b.isub(field, b.select(is_tiny, top.bias - 1 + kLift, top.bias - 1));
  word = b.ior(b.iand(word, ~(all_ones << top.shift)), (top.bias - 1) << top.shift);
  return {b.select(is_ordinary, top.replace(b, normal, word), x), b.select(is_ordinary, exponent, 0)};
}

Value estimate(Builder& b, Op op, Value x) { return b.f2f(Scalar::f64, b.alu(op, {b.f2f(Scalar::f32, x)})); }

// Refining turns a zero or an infinity into a NaN, but the estimate has those right.
Value unless_special(Builder& b, Value refined, Value rough) {
  return b.select(b.flt(0.0, b.fabs(refined)), refined, rough);
}

Value divide_doubles(Builder& b, Value x, Value y) {
  const Split top = split(b, x);
  const Split bottom = split(b, y);
  Value inverse = estimate(b, Op::frcp, bottom.mantissa);
  Value rough = b.fmul(top.mantissa, inverse);
  Value negated = b.fneg(bottom.mantissa);
  for (unsigned step = 0; step < 2; ++step) inverse = b.ffma(inverse, b.ffma(negated, inverse, 1.0), inverse);
  Value quotient = b.fmul(top.mantissa, inverse);
  quotient = b.ffma(b.ffma(negated, quotient, top.mantissa), inverse, quotient);
  quotient = unless_special(b, quotient, rough);
  return scale(b, quotient, b.isub(top.exponent, bottom.exponent));
}

// Goldschmidt's iteration, on the root and half its reciprocal.
Value root_of_double(Builder& b, Value x) {
  const Split parts = split(b, x);
  const TopWord top(Scalar::f64);
  Value square = b.fmul(parts.mantissa, top.power_of_two(b, b.iand(parts.exponent, 1)));
  Value inverse = estimate(b, Op::frsq, square);
  Value root = b.fmul(square, inverse);
  Value half = b.fmul(inverse, 0.5);
  for (unsigned step = 0; step < 2; ++step) {
    Value error = b.ffma(b.fneg(root), half, 0.5);
    root = b.ffma(root, error, root);
    half = b.ffma(half, error, half);
  }
  root = b.ffma(b.ffma(b.fneg(root), root, square), half, root);
  root = unless_special(b, root, estimate(b, Op::fsqrt, square));
  return b.fmul(root, top.power_of_two(b, b.ishr(parts.exponent, 1)));
}

Value least_or_greatest(Builder& b, Op op, Value x, Value y) {
  Value wins = op == Op::fmin ? b.flt(x, y) : b.flt(y, x);
  if (any(b.mode & Mode::keep_specials)) wins = b.ior(wins, b.fneu(y, y));
  return b.select(wins, x, y);
}

Value sign(Builder& b, Value x) {
  Value unless_positive = b.select(b.flt(x, 0.0), b.literal(x->type.scalar, -1.0), 0.0);
  return b.select(b.flt(0.0, x), 1.0, unless_positive);
}

Value quantize(Builder& b, Value x) {
  Value rounded = b.f2f(x->type.scalar, b.f2f(Scalar::f16, x));
  Value zero = with_sign(b, b.constant(x->type.scalar, 0), x);
  return b.select(b.flt(b.fabs(x), 0x1p-14), zero, rounded);
}

Value remainder(Builder& b, Op rounding, Value x, Value y) {
  return b.ffma(b.fneg(b.alu(rounding, {b.fdiv(x, y)})), y, x);
}

}  // namespace

Value with_sign(Builder& b, Value magnitude, Value sign) {
  const TopWord top(sign->type.scalar);
  Value bit = b.iand(top.of(b, sign), 0x80000000);
  return top.replace(b, magnitude, b.ior(top.of(b, magnitude), bit));
}

Value lower_float(Builder& b, const Capabilities& caps, const Instr* instr) {
  const Op op = instr->op;
  Value x = instr->arg(0);
  Value y = instr->arg_count() > 1 ? instr->arg(1) : nullptr;
  const Scalar type = x->type.scalar;
  if (bit_size(type) < 32) return as_f32(b, instr);
  switch (op) {
    case Op::fsign: return sign(b, x);
    case Op::fmin:
    case Op::fmax: return least_or_greatest(b, op, x, y);
    case Op::ffract: return b.fsub(x, b.ffloor(x));
    case Op::fldexp: return scale(b, x, y);
    case Op::frexp_mantissa: return split(b, x).mantissa;
    case Op::frexp_exponent: return split(b, x).exponent;
    case Op::fquantize16: return quantize(b, x);
    case Op::frem: return remainder(b, Op::ftrunc, x, y);
    case Op::fmod: return remainder(b, Op::ffloor, x, y);
    case Op::frcp: return b.fdiv(1.0, x);
    case Op::frsq: return b.frcp(b.fsqrt(x));
    case Op::fdiv: return type == Scalar::f32 ? b.fmul(b.frcp(y), x) : divide_doubles(b, x, y);
    case Op::fsqrt: return root_of_double(b, x);
    // Vulkan asks no more of f64 than of f32.
    default: return type == Scalar::f32 ? lower_elementary(b, caps, instr) : as_f32(b, instr);
  }
}

}  // namespace tessera::lower
