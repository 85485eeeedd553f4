// Conversions to and from floats, in steps through f32 or f64 that round only once.
#include <algorithm>
#include <cmath>

#include "compiler/lower/alu/rules.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

constexpr uint32_t kSignBit = 0x80000000;
constexpr unsigned kMantissaBits = kFloat32.mantissa_bits;

Value bits_of(Builder& b, Value x) {
  return b.u2u(Scalar::i32, b.bitcast(integer_of_size(x->type.bits()), x));
}

Value from_bits(Builder& b, Scalar type, Value word) {
  return b.bitcast(type, b.u2u(integer_of_size(bit_size(type)), word));
}

Value widen_to_f32(Builder& b, const Capabilities& caps, Value x) {
  const Scalar type = x->type.scalar;
  if (type == Scalar::bf16) return from_bits(b, Scalar::f32, b.ishl(bits_of(b, x), 16));
  if (caps.has({Op::f2f}, Scalar::f16, type)) return b.f2f(Scalar::f32, b.f2f(Scalar::f16, x));
  if (type == Scalar::e5m2) return b.f2f(Scalar::f32, from_bits(b, Scalar::f16, b.ishl(bits_of(b, x), 8)));
  // Below an f16's top exponent bit, an E4M3 is 256 times too small. Only its NaN carries into that bit.
  Value shifted = b.ishl(b.i2i(Scalar::i32, b.bitcast(Scalar::i8, x)), 7);
  Value half = b.iand(shifted, 0xbf80);
  half = b.ior(half, b.iand(b.iadd(half, 0x80), 0x4000));
  return b.fmul(b.f2f(Scalar::f32, from_bits(b, Scalar::f16, half)), 256.0);
}

// Rounds away the low `count` bits.
Value shift_rounding(Builder& b, Value word, unsigned count, bool toward_zero) {
  if (!toward_zero) word = b.iadd(b.iadd(b.iand(b.ushr(word, count), 1), word), low_mask(count - 1));
  return b.ushr(word, count);
}

Value narrow_to_bf16(Builder& b, Value x, bool toward_zero) {
  Value rounded = shift_rounding(b, bits_of(b, x), 16, toward_zero);
  return from_bits(b, Scalar::bf16, b.select(b.fneu(x, x), 0x7fc0, rounded));
}

// For formats with a smaller range than f32's.
Value narrow_by_bits(Builder& b, Op op, Scalar type, Value x) {
  const FloatFormat format = float_format(type);
  const bool toward_zero = op == Op::f2f_rtz;
  const unsigned dropped = kMantissaBits - format.mantissa_bits;
  Value magnitude = b.fabs(x);
  Value rebiased =
      b.isub(bits_of(b, magnitude), static_cast<uint32_t>(kFloat32.bias() - format.bias()) << kMantissaBits);
  Value normal = shift_rounding(b, rebiased, dropped, toward_zero);
  Value steps = b.fmul(magnitude, std::ldexp(1.0, format.bias() - 1 + format.mantissa_bits));
  Value denormal = b.f2i(Scalar::i32, toward_zero ? steps : b.fround_even(steps));
  Value bits = b.select(b.flt(magnitude, std::ldexp(1.0, 1 - format.bias())), denormal, normal);
  const uint64_t largest = encode_float(format, HUGE_VAL, Rounding::nearest_even, true);
  bits = b.umin(bits, op == Op::f2f ? largest + 1 : largest);
  if (toward_zero) bits = b.select(b.feq(magnitude, HUGE_VAL), largest + 1, bits);
  bits = b.select(b.fneu(x, x), low_mask(bit_size(type) - 1), bits);
  return from_bits(b, type, b.ior(bits, b.ushr(b.iand(bits_of(b, x), kSignBit), 32 - bit_size(type))));
}

// With `to_odd`, a result that is not exact has its last bit set, and can be rounded again.
Value truncate_to_f32(Builder& b, Value x, bool to_odd) {
  Value nearest = b.f2f(Scalar::f32, x);
  Value back = b.f2f(Scalar::f64, nearest);
  Value size = b.fabs(x);
  Value word = b.isub(bits_of(b, nearest), b.select(b.flt(size, b.fabs(back)), 1, 0));
  if (to_odd) word = b.ior(word, b.select(b.fneu(x, back), 1, 0));
  return from_bits(b, Scalar::f32, word);
}

Value clamp_to_finite(Builder& b, Value x, Scalar type) {
  const double largest =
      float_value(type, encode_float(float_format(type), HUGE_VAL, Rounding::nearest_even, true));
  x = b.select(b.flt(largest, x), largest, x);
  return b.select(b.flt(x, -largest), -largest, x);
}

Value float_to_float(Builder& b, const Capabilities& caps, Op op, Scalar to, Value x) {
  const Scalar from = x->type.scalar;
  if (bit_size(from) < 32) {
    Value wide = to == Scalar::f32 && op == Op::f2f ? widen_to_f32(b, caps, x) : b.f2f(Scalar::f32, x);
    return b.alu(op, {wide}, to);
  }
  if (from == Scalar::f64 && bit_size(to) < 32) return b.alu(op, {truncate_to_f32(b, x, true)}, to);
  if (op == Op::f2f_sat && bit_size(to) > 8)
    return b.f2f(to, clamp_to_finite(b, b.f2f(std::max(from, to), x), to));
  if (to == Scalar::f64) return b.f2f(to, x);
  if (to == Scalar::f32) return truncate_to_f32(b, x, false);
  return to == Scalar::bf16 ? narrow_to_bf16(b, x, op == Op::f2f_rtz) : narrow_by_bits(b, op, to, x);
}

// Moves the bits that an f64 cannot hold up into one that it can.
Value with_sticky_bit(Builder& b, Value x, bool is_signed) {
  constexpr uint64_t kExact = uint64_t{1} << 53;
  Value is_large = is_signed ? b.uge(b.iadd(x, kExact), 2 * kExact) : b.uge(x, kExact);
  Value sticky = b.iand(b.ior(x, b.iadd(b.iand(x, 0x7ff), 0x7ff)), ~uint64_t{0x7ff});
  return b.select(is_large, sticky, x);
}

Value integer_to_float(Builder& b, Op op, Scalar to, Value x) {
  const bool is_signed = op == Op::i2f;
  if (bit_size(to) < 32) return b.f2f(to, b.alu(op, {x}, Scalar::f32));
  if (x->type.bits() < 32) return b.i2f(to, b.alu(is_signed ? Op::i2i : Op::u2u, {x}, Scalar::i32));
  if (x->type == Scalar::i32) {
    if (to == Scalar::f64) return b.fadd(b.i2f(to, b.ixor(x, kSignBit)), 0x1p31);
    Value low = b.i2f(to, b.iand(x, 0xffff));
    return b.ffma(b.i2f(to, b.ushr(x, 16)), 0x1p16, low);
  }
  if (to == Scalar::f32) return b.f2f(to, b.alu(op, {with_sticky_bit(b, x, is_signed)}, Scalar::f64));
  Value low = b.u2f(to, b.u2u(Scalar::i32, x));
  return b.ffma(b.alu(op, {b.high32(x)}, to), 0x1p32, low);
}

Value float_to_integer(Builder& b, Op op, Scalar to, Value x) {
  if (x->type.bits() < 32) return b.alu(op, {b.f2f(Scalar::f32, x)}, to);
  if (bit_size(to) < 32) return b.u2u(to, b.f2i(Scalar::i32, x));
  if (to == Scalar::i32) {
    // It saturates, as GPUs do and as shaders have come to expect.
    Value small = b.f2i(to, b.fmax(x, 0.0));
    Value large = b.ixor(b.f2i(to, b.fadd(x, -0x1p31)), kSignBit);
    large = b.select(b.fge(x, 0x1p32), ~0U, large);
    return b.select(b.fge(x, 0x1p31), large, small);
  }
  Value whole = b.ftrunc(b.f2f(Scalar::f64, x));
  Value high = b.ffloor(b.fmul(whole, 0x1p-32));
  Value low = b.f2u(Scalar::i32, b.ffma(high, -0x1p32, whole));
  return b.pack64(low, b.alu(op, {high}, Scalar::i32));
}

}  // namespace

Value lower_conversion(Builder& b, const Capabilities& caps, const Instr* instr) {
  const Op op = instr->op;
  const Scalar to = instr->type.scalar;
  const bool between_floats = op == Op::f2f || op == Op::f2f_rtz || op == Op::f2f_sat;
  const bool to_float = op == Op::i2f || op == Op::u2f;
  if (!between_floats && !to_float && op != Op::f2i && op != Op::f2u) return nullptr;
  b.mode = Mode::exact | Mode::keep_specials;
  if (between_floats) return float_to_float(b, caps, op, to, instr->arg(0));
  return to_float ? integer_to_float(b, op, to, instr->arg(0)) : float_to_integer(b, op, to, instr->arg(0));
}

}  // namespace tessera::lower
