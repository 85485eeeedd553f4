// Selects conversions in vector registers, and moves lanes between their 8-, 16-, 32- and 64-bit layouts.
#include "compiler/x86/selector.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

// vpermq's control that exchanges the two middle quadwords.
constexpr int kSwapMiddle = 0xd8;

}  // namespace

bool Selector::select_conversion(ir::Value instr) {
  ir::Value source = instr->arg(0);
  switch (instr->op) {
    case Op::bitcast:
      define(instr, lanes(source));
      forms_[instr].packed = forms_[source].packed;
      forms_[instr].zero_extended = is_zero_extended(source);
      break;
    case Op::u2u:
    case Op::i2i: define(instr, resize(instr)); break;
    case Op::high32: define(instr, {high_words(source)}); break;
    case Op::pack64: define(instr, interleave(word(source), word(instr->arg(1)))); break;
    case Op::u2f:
    case Op::i2f: define(instr, integer_to_float(instr)); break;
    case Op::f2u:
    case Op::f2i: define(instr, float_to_integer(instr)); break;
    case Op::f2f:
    case Op::f2f_rtz: float_to_float(instr); break;
    default: return false;
  }
  return true;
}

Lanes Selector::resize(ir::Value instr) {
  ir::Value source = instr->arg(0);
  if (is_wide(source)) return {pick_dwords(lanes(source), 0)};
  if (instr->type.bits() < source->type.bits()) return lanes(source);
  bool is_signed = instr->op == Op::i2i;
  Value words = extended(source, is_signed);
  return is_wide(instr) ? widen(is_signed ? vpmovsxdq : vpmovzxdq, words, is_uniform(source)) : Lanes{words};
}

Lanes Selector::integer_to_float(ir::Value instr) {
  ir::Value source = instr->arg(0);
  bool is_signed = instr->op == Op::i2f;
  if (is_wide(source)) {
    Lanes from = lanes(source);
    if (!is_wide(instr)) return {narrow(is_signed ? vcvtqq2ps : vcvtuqq2ps, from)};
    return each_half(
        instr, [&](unsigned half) { return b_.vector(is_signed ? vcvtqq2pd : vcvtuqq2pd, {from[half]}); });
  }
  Value words = extended(source, is_signed);
  is_signed |= source->type.bits() < 32;
  if (is_wide(instr)) return widen(is_signed ? vcvtdq2pd : vcvtudq2pd, words, is_uniform(source));
  return {b_.vector(is_signed ? vcvtdq2ps : vcvtudq2ps, {words})};
}

Lanes Selector::float_to_integer(ir::Value instr) {
  bool is_signed = instr->op == Op::f2i || instr->type.bits() < 32;
  Lanes from = lanes(instr->arg(0));
  if (is_wide(instr) && !is_wide(instr->arg(0))) from = widen(vcvtps2pd, from.low, is_uniform(instr));
  if (is_wide(instr))
    return each_half(
        instr, [&](unsigned half) { return b_.vector(is_signed ? vcvttpd2qq : vcvttpd2uqq, {from[half]}); });
  if (is_wide(instr->arg(0))) return {narrow(is_signed ? vcvttpd2dq : vcvttpd2udq, from)};
  return {b_.vector(is_signed ? vcvttps2dq : vcvttps2udq, {from.low})};
}

void Selector::float_to_float(ir::Value instr) {
  constexpr int kNearestEven = 0, kTowardZero = 3;
  ir::Value source = instr->arg(0);
  auto converts = [&](Scalar from, Scalar to) {
    return source->type.scalar == from && instr->type.scalar == to;
  };
  if (converts(Scalar::f16, Scalar::f32)) return define(instr, {b_.vector(vcvtph2ps, {packed(source)})});
  if (converts(Scalar::f16, Scalar::f64))
    return define(instr, widen(vcvtps2pd, b_.vector(vcvtph2ps, {packed(source)}), is_uniform(source)));
  if (converts(Scalar::f32, Scalar::f64))
    return define(instr, widen(vcvtps2pd, word(source), is_uniform(source)));
  if (converts(Scalar::f32, Scalar::f16)) {
    Operand rounding = imm(instr->op == Op::f2f ? kNearestEven : kTowardZero);
    return define_packed(instr, b_.vector(vcvtps2ph, {word(source), rounding}));
  }
  if (!converts(Scalar::f64, Scalar::f32) || instr->op != Op::f2f) unsupported(instr);
  define(instr, {narrow(vcvtpd2ps, lanes(source))});
}

void Selector::define_packed(ir::Value instr, Value value) {
  define(instr, {b_.vector(instr->type.bits() == 8 ? vpmovzxbd : vpmovzxwd, {value})});
  forms_[instr].packed = value;
  forms_[instr].zero_extended = true;
}

// The 8- or 16-bit lanes side by side, as they lie in memory.
Value Selector::packed(ir::Value value) {
  if (Value ready = forms_[value].packed) return ready;
  bool bytes = value->type.bits() == 8;
  if (b_.avx512) return b_.vector(bytes ? vpmovdb : vpmovdw, {word(value)});
  Value words = extended(value, false);
  words = b_.op(vpackusdw, 16, {words, upper_half(words)});
  return bytes ? b_.op(vpackuswb, 16, {words, words}) : words;
}

// The lanes as 32-bit integers.
Value Selector::extended(ir::Value value, bool is_signed) {
  unsigned bits = value->type.bits();
  if (bits == 32 || (!is_signed && is_zero_extended(value))) return word(value);
  if (!is_signed) return b_.vector(vpand, {word(value), b_.splat(low_mask(bits))});
  if (Value ready = forms_[value].packed) return b_.vector(bits == 8 ? vpmovsxbd : vpmovsxwd, {ready});
  return b_.vector(vpsrad_imm, {b_.vector(vpslld_imm, {word(value), imm(32 - bits)}), imm(32 - bits)});
}

Value Selector::upper_half(Value value) {
  return b_.vector(b_.avx512 ? vextracti32x8 : vextracti128, {value, imm(1)});
}

// Applies an instruction that doubles the size of its lanes.
Lanes Selector::widen(Opcode opcode, Value value, bool uniform) {
  Value low = b_.vector(opcode, {value});
  return {low, uniform ? low : b_.vector(opcode, {upper_half(value)})};
}

// Applies an instruction that halves the size of its lanes.
Value Selector::narrow(Opcode opcode, Lanes value) {
  Value low = b_.vector(opcode, {value.low});
  Value high = value.high == value.low ? low : b_.vector(opcode, {value.high});
  return b_.vector(b_.avx512 ? vinserti32x8 : vinserti128, {low, high, imm(1)});
}

// The low (0) or the high (1) half of each 64-bit lane.
Value Selector::pick_dwords(Lanes value, unsigned which) {
  if (b_.avx512)
    return b_.vector(vpermt2d,
                     {value.low, b_.dwords([&](unsigned lane) { return 2 * lane + which; }), value.high});
  return b_.vector(vpermq,
                   {b_.vector(vshufps, {value.low, value.high, imm(which ? 0xdd : 0x88)}), imm(kSwapMiddle)});
}

Lanes Selector::interleave(Value low, Value high) {
  if (b_.avx512) {
    auto from = [&](unsigned first) {
      Value indices = b_.dwords([&](unsigned lane) { return first + lane / 2 + lane % 2 * b_.lanes(); });
      return b_.vector(vpermt2d, {low, indices, high});
    };
    return {from(0), from(b_.lanes() / 2)};
  }
  low = b_.vector(vpermq, {low, imm(kSwapMiddle)});
  high = b_.vector(vpermq, {high, imm(kSwapMiddle)});
  return {b_.vector(vpunpckldq, {low, high}), b_.vector(vpunpckhdq, {low, high})};
}

}  // namespace tessera::x86
