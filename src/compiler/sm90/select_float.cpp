// Selects floating-point arithmetic and conversions. f16 arithmetic works on one or two components.
#include <bit>
#include <numbers>

#include "compiler/sm90/selector.h"
#include "compiler/sm90/truth_table.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

// Of the word that holds the sign.
uint32_t sign_bits(Scalar type) { return type == Scalar::f16 ? 0x80008000 : 0x80000000; }

Source with_select(Source source, Select select) {
  source.modifiers |= static_cast<uint16_t>(select) << kSelectShift;
  return source;
}

bool is_arithmetic(Op op) { return op == Op::fadd || op == Op::fsub || op == Op::fmul || op == Op::ffma; }

bool is_f8(Scalar type) { return type == Scalar::e4m3 || type == Scalar::e5m2; }

// The instruction that rounds two floats to this type, the first into the upper half.
Source pack(Emitter& e, const ir::Instr* conversion, const Source& high, const Source& low) {
  const Scalar to = conversion->type.scalar;
  if (is_f8(to)) return e.op(Opcode::f2fp_to_f8, {high, low}, Modifiers(Flag::to_e4m3, to == Scalar::e4m3));
  const PackRound round = conversion->op == Op::f2f_rtz ? PackRound::rz : PackRound::rn;
  return e.op(Opcode::f2fp, {high, low}, round | Modifiers(Flag::bfloat, to == Scalar::bf16));
}

ToFloat to_float(Scalar type) {
  return type == Scalar::f16 ? ToFloat::f16 : type == Scalar::f32 ? ToFloat::f32 : ToFloat::f64;
}

std::optional<Function> function_of(Op op) {
  switch (op) {
    case Op::frcp: return Function::rcp;
    case Op::frsq: return Function::rsq;
    case Op::fsqrt: return Function::sqrt;
    case Op::fexp2: return Function::ex2;
    case Op::flog2: return Function::lg2;
    case Op::fsin: return Function::sin;
    case Op::fcos: return Function::cos;
    default: return {};
  }
}

std::optional<Integral> rounding_of(Op op) {
  switch (op) {
    case Op::fround_even: return Integral::nearest;
    case Op::ffloor: return Integral::floor;
    case Op::fceil: return Integral::ceil;
    case Op::ftrunc: return Integral::trunc;
    default: return {};
  }
}

}  // namespace

// A scalar goes to both halves.
Source Selector::half_source(ir::Value value) {
  if (value->op == Op::vec && value->arg(0) == value->arg(1)) value = value->arg(0);
  const Selected place = selected(value);
  const Source source = place.words[0];
  if (!value->type.is_scalar()) return source;
  if (is_immediate(source)) return immediate((source.bits >> 8 * place.byte & 0xffff) * 0x10001);
  return with_select(source, place.byte == 0 ? Select::low_twice : Select::high_twice);
}

Source Selector::float_source(ir::Value value, bool negate) {
  bool absolute = false;
  for (; value->op == Op::fneg || value->op == Op::fabs; value = value->arg(0)) {
    negate ^= value->op == Op::fneg && !absolute;
    absolute |= value->op == Op::fabs;
  }
  const Scalar type = value->type.scalar;
  Source source;
  if (type == Scalar::f64 && is_zero(words(value)[0]) && is_immediate(words(value)[1])) {
    source = words(value)[1];
    source.width = 2;
  } else {
    source = type == Scalar::f16 ? half_source(value) : type == Scalar::f32 ? word(value) : pair(value);
  }
  if (!is_immediate(source)) {
    source.modifiers |= (negate ? kNegate : 0) | (absolute ? kAbsolute : 0);
  } else {
    source.bits = (source.bits & ~int64_t{absolute ? sign_bits(type) : 0}) ^ (negate ? sign_bits(type) : 0);
  }
  return source;
}

// For the readers that cannot negate for free.
void Selector::select_sign(ir::Value instr) {
  const Selected from = selected(instr->arg(0));
  const uint8_t table = instr->op == Op::fneg ? kFirst ^ kSecond : kFirst & ~kSecond;
  const Source high = e_.logic(table, {from.words.back(), immediate(sign_bits(instr->type.scalar))});
  if (instr->type.scalar == Scalar::f64) return define(instr, {from.words[0], high});
  define(instr, {high}, from.byte);
}

Source Selector::select_arithmetic(ir::Value instr, Modifiers modifiers) {
  const Scalar type = instr->type.scalar;
  auto arg = [&](unsigned index) {
    return float_source(instr->arg(index), index == 1 && instr->op == Op::fsub);
  };
  auto by_type = [&](Opcode f16, Opcode f32, Opcode f64) {
    return type == Scalar::f16 ? f16 : type == Scalar::f32 ? f32 : f64;
  };
  if (instr->op == Op::ffma)
    return e_.commuted(by_type(Opcode::hfma2, Opcode::ffma, Opcode::dfma), {arg(0), arg(1), arg(2)},
                       modifiers);
  const Opcode opcode = instr->op == Op::fmul ? by_type(Opcode::hmul2, Opcode::fmul, Opcode::dmul)
                                              : by_type(Opcode::hadd2, Opcode::fadd, Opcode::dadd);
  return e_.commuted(opcode, {arg(0), arg(1)}, modifiers);
}

// Any arithmetic can clamp its result to [0, 1], with a NaN giving 0.
Source Selector::select_float_extremum(ir::Value instr) {
  const ir::Value inner = instr->arg(0);
  const bool saturates = instr->op == Op::fmin && instr->type == Scalar::f32 &&
                         instr->arg(1)->is_constant() && instr->arg(1)->float_value() == 1 &&
                         inner->op == Op::fmax && inner->arg(1)->equals(0);
  if (!saturates) {
    return e_.commuted(instr->type.scalar == Scalar::f16 ? Opcode::hmnmx2 : Opcode::fmnmx,
                       {float_source(inner), float_source(instr->arg(1)), truth(instr->op == Op::fmin)});
  }
  const ir::Value value = inner->arg(0);
  if (is_arithmetic(value->op) && absorbs(inner, value, value->op))
    return select_arithmetic(value, Flag::saturate);
  return e_.commuted(Opcode::fadd, {float_source(value), immediate(0)}, Flag::saturate);
}

bool Selector::select_float(ir::Value instr) {
  const Scalar type = instr->type.scalar;
  auto arg = [&](unsigned index) { return float_source(instr->arg(index)); };
  auto done = [&](const Source& result) {
    define(instr, result);
    return true;
  };
  if (is_arithmetic(instr->op)) return done(select_arithmetic(instr, {}));
  if (instr->op == Op::fmin || instr->op == Op::fmax) return done(select_float_extremum(instr));
  if (instr->op == Op::fneg || instr->op == Op::fabs) {
    select_sign(instr);
    return true;
  }
  if (const std::optional<Integral> rounding = rounding_of(instr->op)) {
    return done(e_.op(type == Scalar::f64 ? Opcode::frnd_64 : Opcode::frnd, {arg(0)}, *rounding));
  }
  const std::optional<Function> function = function_of(instr->op);
  if (!function) return false;
  if (type == Scalar::f64) {
    const Function estimate = *function == Function::rcp ? Function::rcp64h : Function::rsq64h;
    define(instr, {immediate(0), e_.op(Opcode::mufu, {words(instr->arg(0))[1]}, estimate)});
    return true;
  }
  Source x = arg(0);
  if (*function == Function::sin || *function == Function::cos) {
    // The unit takes whole turns.
    x = e_.op(Opcode::fmul, {x, immediate(std::bit_cast<uint32_t>(std::numbers::inv_pi_v<float> / 2))},
              Round::rz);
  }
  return done(e_.op(Opcode::mufu, {x}, *function));
}

std::optional<Source> Selector::pack_conversions(ir::Value low, ir::Value high) {
  const bool converts = low->op == Op::f2f || low->op == Op::f2f_rtz || low->op == Op::f2f_sat;
  if (!converts || high->op != low->op || low->arg(0)->type != Scalar::f32 ||
      high->arg(0)->type != Scalar::f32)
    return {};
  return pack(e_, low, word(high->arg(0)), word(low->arg(0)));
}

// One side is f32, except from 8 bits to f16 and between f16 and f64.
Source Selector::convert_float(ir::Value instr) {
  const ir::Value value = instr->arg(0);
  const Scalar from = value->type.scalar, to = instr->type.scalar;
  if (from == Scalar::f64 || to == Scalar::f64) {
    const Round round = instr->op == Op::f2f_rtz && from == Scalar::f64 ? Round::rz : Round::rn;
    return e_.op(Opcode::f2f_64, {from == Scalar::f16 ? word(value) : float_source(value)},
                 to_float(to) | static_cast<FromFloat>(to_float(from)) | round);
  }
  if (from == Scalar::f32) return pack(e_, instr, immediate(0), word(value));
  if (from == Scalar::f16) return e_.op(Opcode::hadd2_f32, {float_source(value)});
  const Bytes bytes = bytes_of(value);
  return gather({Byte{immediate(0)}, Byte{immediate(0)}, bytes[0], bytes[1]});
}

Source Selector::convert_to_integer(ir::Value instr) {
  const ir::Value value = instr->arg(0);
  const bool from_wide = value->type == Scalar::f64, to_wide = instr->type == Scalar::i64;
  const Modifiers sign(Flag::to_signed, instr->op == Op::f2i);
  if (from_wide || to_wide) {
    const Opcode opcode = !to_wide ? Opcode::f2i_from_64 : from_wide ? Opcode::f2i_64 : Opcode::f2i_to_64;
    return e_.op(opcode, {float_source(value)}, sign);
  }
  const std::optional<Integral> rounding = rounding_of(value->op);
  return e_.op(Opcode::f2i, {float_source(rounding ? value->arg(0) : value)},
               sign | rounding.value_or(Integral::trunc));
}

bool Selector::select_conversion(ir::Value instr) {
  const ir::Value value = instr->arg(0);
  const Scalar from = value->type.scalar, to = instr->type.scalar;
  switch (instr->op) {
    case Op::f2f:
    case Op::f2f_rtz:
    case Op::f2f_sat: {
      if (!is_f8(from)) break;
      // Two neighbours convert at once.
      const Selected place = selected(value);
      const Source both =
          with_select(e_.to_file(place.words[0], kGprs), place.byte < 2 ? Select::both : Select::high);
      const uint64_t key =
          uint64_t{both.value.index()} << 32 | kHalvesOfBytes | (place.byte & 2) | (from == Scalar::e4m3);
      const Source halves = e_.once(key, [&] {
        return e_.op(Opcode::f2fp_from_f8, {both}, Modifiers(Flag::from_e4m3, from == Scalar::e4m3));
      });
      define(instr, {halves}, 2 * (place.byte % 2));
      return true;
    }
    case Op::i2f:
    case Op::u2f: {
      const Modifiers sign(Flag::b_signed, instr->op == Op::i2f);
      if (from == Scalar::i64) {
        define(instr, e_.op(Opcode::i2f_from_64, {pair(value)}, sign | to_float(to)));
      } else {
        define(instr, e_.op(to == Scalar::f64 ? Opcode::i2f_to_64 : Opcode::i2fp, {word(value)}, sign));
      }
      return true;
    }
    case Op::f2i:
    case Op::f2u: define(instr, convert_to_integer(instr)); return true;
    default: return false;
  }
  define(instr, convert_float(instr));
  return true;
}

}  // namespace tessera::sm90
