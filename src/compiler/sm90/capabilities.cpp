// The operations that selection has instructions for.
#include "compiler/sm90/sm90.h"

namespace tessera::sm90 {
namespace {

using ir::Op;

bool is_word_or_pair(Scalar type) { return type == Scalar::i32 || type == Scalar::i64; }
bool is_f32_or_f64(Scalar type) { return type == Scalar::f32 || type == Scalar::f64; }

bool is_integer_reduction(Op op) {
  switch (op) {
    case Op::iadd:
    case Op::imin:
    case Op::imax:
    case Op::umin:
    case Op::umax:
    case Op::iand:
    case Op::ior:
    case Op::ixor: return true;
    default: return false;
  }
}

bool has_atomic(const ir::Operation& op, Scalar type) {
  if (op.space() != ir::Space::global) return type == Scalar::i32 && is_integer_reduction(op.alu_op());
  return op.alu_op() == Op::fadd ? is_f32_or_f64(type)
                                 : is_word_or_pair(type) && is_integer_reduction(op.alu_op());
}

bool has_float_conversion(Op op, Scalar to, Scalar from) {
  const bool to_f8 = ir::bit_size(to) == 8;
  if (op == Op::f2f_sat || to_f8) return op == Op::f2f_sat && to_f8 && from == Scalar::f32;
  if (ir::bit_size(from) == 8) return to == Scalar::f16;
  if (from == Scalar::bf16 || to == Scalar::bf16) return from == Scalar::f32 || to == Scalar::f32;
  return true;
}

bool is_native(const ir::Operation& op, Scalar result, Scalar source) {
  switch (op.op) {
    case Op::iand:
    case Op::ior:
    case Op::ixor:
    case Op::inot:
    case Op::ieq:
    case Op::ine: return source == Scalar::boolean || is_word_or_pair(source);
    case Op::iadd:
    case Op::isub:
    case Op::ineg:
    case Op::imul:
    case Op::ishl:
    case Op::ushr:
    case Op::ishr:
    case Op::ilt:
    case Op::ige:
    case Op::ult:
    case Op::uge: return is_word_or_pair(source);
    case Op::iabs:
    case Op::imin:
    case Op::imax:
    case Op::umin:
    case Op::umax:
    case Op::umul_high:
    case Op::imul_high:
    case Op::bit_count:
    case Op::bit_reverse:
    case Op::find_lsb:
    case Op::ufind_msb:
    case Op::ifind_msb:
    case Op::ubitfield_extract:
    case Op::ibitfield_extract: return source == Scalar::i32;

    case Op::fadd:
    case Op::fsub:
    case Op::fmul:
    case Op::ffma:
    case Op::fneg:
    case Op::fabs:
    case Op::feq:
    case Op::fneu:
    case Op::flt:
    case Op::fge: return source == Scalar::f16 || is_f32_or_f64(source);
    case Op::fmin:
    case Op::fmax: return source == Scalar::f16 || source == Scalar::f32;
    case Op::ffloor:
    case Op::fceil:
    case Op::ftrunc:
    case Op::fround_even:
    case Op::frcp:
    case Op::frsq:
    case Op::fsqrt: return is_f32_or_f64(source);
    case Op::fdiv: return source == Scalar::f64;
    case Op::fexp2:
    case Op::flog2:
    case Op::fsin:
    case Op::fcos: return source == Scalar::f32;

    case Op::f2f:
    case Op::f2f_rtz:
    case Op::f2f_sat: return has_float_conversion(op.op, result, source);
    case Op::i2f:
    case Op::u2f: return is_word_or_pair(source) && is_f32_or_f64(result);
    case Op::f2i:
    case Op::f2u: return is_f32_or_f64(source) && is_word_or_pair(result);

    case Op::atomic: return has_atomic(op, result);
    case Op::atomic_exchange: return ir::bit_size(result) >= 32;
    case Op::reduce: return result == Scalar::i32 && is_integer_reduction(op.alu_op());
    case Op::read_invocation:
    case Op::shuffle:
    case Op::shuffle_xor:
    case Op::shuffle_up:
    case Op::shuffle_down: return result != Scalar::boolean && ir::bit_size(result) <= 32;
    case Op::dot4_uu:
    case Op::dot4_ss:
    case Op::dot4_su:
    case Op::vote_any:
    case Op::vote_all: return true;
    default: return false;
  }
}

}  // namespace

Capabilities capabilities(const Target&) {
  return {.lanes = 32,
          .vector_registers = 253,
          .widest_access = 16,
          .unrolled_size = 512,
          .has_matrix_registers = true,
          .is_native = is_native};
}

}  // namespace tessera::sm90
