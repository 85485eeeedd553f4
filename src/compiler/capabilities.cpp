#include "compiler/capabilities.h"

#include "compiler/ir/ir.h"

namespace tessera {
namespace {

using ir::Op;

// What lowering builds on.
bool is_in_base_set(Op op, Scalar result, Scalar source) {
  const bool is_wide_integer = source == Scalar::i32 || source == Scalar::i64;
  const bool is_wide_float = source == Scalar::f32 || source == Scalar::f64;
  // clang-format off
  switch (op) {
    case Op::select: case Op::bitcast: case Op::u2u: case Op::i2i: case Op::pack64: case Op::high32:
    case Op::dot4_uu: case Op::dot4_ss: case Op::dot4_su: case Op::ballot_word:
      return true;
    case Op::iand: case Op::ior: case Op::ixor: case Op::inot: case Op::ieq: case Op::ine:
      return is_wide_integer || source == Scalar::boolean;
    case Op::iadd: case Op::isub: case Op::ineg: case Op::imul: case Op::ishl: case Op::ushr:
    case Op::ilt: case Op::ige: case Op::ult: case Op::uge:
      return is_wide_integer;
    case Op::ishr: case Op::umul_high: case Op::imul_high: case Op::bit_count: case Op::ufind_msb:
      return source == Scalar::i32;
    case Op::fadd: case Op::fsub: case Op::fmul: case Op::ffma: case Op::fneg: case Op::fabs:
    case Op::ffloor: case Op::fceil: case Op::ftrunc: case Op::fround_even:
    case Op::feq: case Op::fneu: case Op::flt: case Op::fge:
      return is_wide_float;
    case Op::fsqrt: return source == Scalar::f32;
    case Op::f2f:
      return (source == Scalar::f32 && (result == Scalar::f16 || result == Scalar::f64)) ||
             (result == Scalar::f32 && (source == Scalar::f16 || source == Scalar::f64));
    case Op::i2f: return source == Scalar::i32 && (result == Scalar::f32 || result == Scalar::f64);
    case Op::f2i: return is_wide_float && result == Scalar::i32;
    case Op::atomic_compare_exchange: return true;
    default: return false;
  }
  // clang-format on
}

}  // namespace

bool Capabilities::has(const ir::Operation& op, Scalar result, Scalar source) const {
  return is_in_base_set(op.op, result, source) || is_native(op, result, source);
}

bool Capabilities::has(const ir::Instr* instr) const {
  return has(*instr, instr->type.scalar, instr->source_type().scalar);
}

}  // namespace tessera
