// Narrow integers as words, 64-bit ones from their halves, and bit operations from simpler ones.
#include "compiler/lower/alu/rules.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

// What an op needs above a narrow operand's own bits.
enum class Extension : uint8_t { anything, zeros, sign };

Extension extension_for(Op op) {
  // clang-format off
  switch (op) {
    case Op::iadd: case Op::isub: case Op::imul: case Op::ineg: case Op::ishl:
    case Op::iand: case Op::ior: case Op::ixor: case Op::inot:
    case Op::ubitfield_extract: case Op::ibitfield_extract: case Op::bitfield_insert: case Op::bit_reverse:
      return Extension::anything;
    case Op::iabs: case Op::isign: case Op::imul_high: case Op::iadd_sat: case Op::imin: case Op::imax:
    case Op::idiv: case Op::irem: case Op::imod: case Op::ishr: case Op::ifind_msb: case Op::ilt: case Op::ige:
      return Extension::sign;
    default:
      return Extension::zeros;
  }
  // clang-format on
}

Value widen(Builder& b, Value value, Extension extension) {
  const bool was_word = value->op == Op::u2u && value->arg(0)->type == Scalar::i32;
  if (extension == Extension::anything && was_word) return value->arg(0);
  return b.alu(extension == Extension::sign ? Op::i2i : Op::u2u, {value}, Scalar::i32);
}

Value as_words(Builder& b, const Instr* instr) {
  const Scalar type = instr->source_type().scalar;
  const unsigned bits = bit_size(type);
  Value args[4];
  for (unsigned i = 0; i < instr->arg_count(); ++i)
    args[i] = widen(b, instr->arg(i), extension_for(instr->op));
  auto wide = [&] {
    switch (instr->op) {
      case Op::umul_high:
      case Op::imul_high: return b.ushr(b.imul(args[0], args[1]), bits);
      case Op::uadd_sat: return b.umin(b.iadd(args[0], args[1]), low_mask(bits));
      case Op::iadd_sat:
        return b.imax(b.imin(b.iadd(args[0], args[1]), low_mask(bits - 1)), ~low_mask(bits - 1));
      case Op::bit_reverse: return b.ushr(b.bit_reverse(args[0]), 32 - bits);
      default: return b.alu(instr->op, ValueSpan(args, instr->arg_count()));
    }
  };
  return instr->type == type ? b.u2u(type, wide()) : wide();
}

Value unsigned_high_product(Builder& b, Value x, Value y) {
  auto low = [&](Value value) { return b.u2u(Scalar::i64, b.u2u(Scalar::i32, value)); };
  auto high = [&](Value value) { return b.u2u(Scalar::i64, b.high32(value)); };
  Value x0 = low(x), x1 = high(x), y0 = low(y), y1 = high(y);
  Value first = b.iadd(high(b.imul(x0, y0)), b.imul(x1, y0));
  Value second = b.iadd(low(first), b.imul(x0, y1));
  Value carries = b.iadd(high(first), high(second));
  return b.iadd(b.imul(x1, y1), carries);
}

// All ones if the value is negative.
Value sign_mask(Builder& b, Value value) {
  if (value->type == Scalar::i32) return b.ishr(value, 31);
  return b.i2i(Scalar::i64, b.ishr(b.high32(value), 31));
}

Value from_halves(Builder& b, const Instr* instr) {
  Value x = instr->arg(0);
  Value low = b.u2u(Scalar::i32, x);
  Value high = b.high32(x);
  auto in_half = [&](Value half) { return b.alu(instr->op, {half}); };
  // `or` adds 32 to a position and leaves -1 alone.
  switch (instr->op) {
    case Op::bit_count: {
      Value count = in_half(low);
      return b.iadd(count, in_half(high));
    }
    case Op::bit_reverse: {
      Value reversed = in_half(high);
      return b.pack64(reversed, in_half(low));
    }
    case Op::find_lsb: {
      Value position = in_half(low);
      return b.umin(position, b.ior(in_half(high), 32));
    }
    case Op::ufind_msb: {
      Value position = in_half(low);
      return b.imax(position, b.ior(in_half(high), 32));
    }
    case Op::umul_high: return unsigned_high_product(b, x, instr->arg(1));
    case Op::imul_high: {
      Value y = instr->arg(1);
      Value product = b.umul_high(x, y);
      product = b.isub(product, b.iand(sign_mask(b, x), y));
      return b.isub(product, b.iand(sign_mask(b, y), x));
    }
    case Op::ishr: {
      Value sign = sign_mask(b, x);
      return b.ixor(b.ushr(b.ixor(x, sign), instr->arg(1)), sign);
    }
    default: return nullptr;
  }
}

Value reverse_word(Builder& b, Value x) {
  uint32_t mask = 0xffff;
  for (unsigned step = 16; step != 0; step /= 2, mask ^= mask << step) {
    Value down = b.iand(b.ushr(x, step), mask);
    x = b.ior(down, b.ishl(b.iand(x, mask), step));
  }
  return x;
}

// A shift by the whole width is unspecified, so an empty field is a case of its own.
Value extract_field(Builder& b, Op shift, Value x, Value offset, Value count) {
  Value unused = b.isub(x->type.bits(), count);
  Value field = b.alu(shift, {b.ishl(x, b.isub(unused, offset)), unused});
  return b.select(b.ieq(count, 0), 0, field);
}

Value insert_field(Builder& b, Value x, Value field, Value offset, Value count) {
  Value ones = b.ushr(b.literal(x->type.scalar, -1), b.isub(x->type.bits(), count));
  Value placed = b.ishl(ones, offset);
  Value mask = b.select(b.ieq(count, 0), 0, placed);
  Value kept = b.iand(x, b.inot(mask));
  return b.ior(kept, b.iand(b.ishl(field, offset), mask));
}

Value add_saturated(Builder& b, Value x, Value y) {
  Value sum = b.iadd(x, y);
  Value left_x = b.ixor(sum, x);
  Value overflows = b.ilt(b.iand(left_x, b.ixor(sum, y)), 0);
  return b.select(overflows, b.ixor(sign_mask(b, x), low_mask(x->type.bits() - 1)), sum);
}

Value dot_of_pairs(Builder& b, const Instr* instr) {
  Value sum = instr->arg(2);
  for (unsigned shift : {16, 0}) {
    auto half = [&](Value word) { return b.u2u(Scalar::i16, b.ushr(word, shift)); };
    auto factor = [&](Value word) {
      return instr->op == Op::dot2_ss ? b.i2i(Scalar::i32, half(word))
                                      : b.f2f(Scalar::f32, b.bitcast(Scalar::bf16, half(word)));
    };
    Value x = factor(instr->arg(0));
    Value y = factor(instr->arg(1));
    sum = instr->op == Op::dot2_ss ? b.iadd(sum, b.imul(x, y)) : b.ffma(x, y, sum);
  }
  return sum;
}

}  // namespace

Value lower_integer(Builder& b, const Instr* instr) {
  if (instr->op == Op::dot2_ss || instr->op == Op::dot2_bf16) return dot_of_pairs(b, instr);
  Value x = instr->arg(0);
  Value y = instr->arg_count() > 1 ? instr->arg(1) : nullptr;
  if (x->type.bits() < 32) return as_words(b, instr);
  if (is_integer_division(instr->op)) return lower_division(b, instr);
  if (Value whole = x->type == Scalar::i64 ? from_halves(b, instr) : nullptr) return whole;
  switch (instr->op) {
    case Op::iabs: return b.imax(x, b.ineg(x));
    case Op::isign: return b.imin(b.imax(x, -1), 1);
    case Op::umin: return b.select(b.ult(x, y), x, y);
    case Op::umax: return b.select(b.ult(x, y), y, x);
    case Op::imin: return b.select(b.ilt(x, y), x, y);
    case Op::imax: return b.select(b.ilt(x, y), y, x);
    case Op::uadd_sat: return b.iadd(x, b.umin(y, b.inot(x)));
    case Op::iadd_sat: return add_saturated(b, x, y);
    case Op::bit_reverse: return reverse_word(b, x);
    case Op::find_lsb: return b.ufind_msb(b.iand(x, b.ineg(x)));
    case Op::ifind_msb: return b.ufind_msb(b.ixor(x, sign_mask(b, x)));
    case Op::ubitfield_extract: return extract_field(b, Op::ushr, x, y, instr->arg(2));
    case Op::ibitfield_extract: return extract_field(b, Op::ishr, x, y, instr->arg(2));
    case Op::bitfield_insert: return insert_field(b, x, y, instr->arg(2), instr->arg(3));
    default: return nullptr;
  }
}

}  // namespace tessera::lower
