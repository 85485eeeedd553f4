// Selects arithmetic in vector registers.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/x86/selector.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

// An op that is one instruction on its operands as they are.
struct Direct {
  Op op;
  Opcode narrow, wide;  // For lanes of 32 and 64 bits.
  int immediate = -1;
};

constexpr int kNoException = 8;
constexpr Direct kDirect[] = {
    {Op::fadd, vaddps, vaddpd},
    {Op::fmul, vmulps, vmulpd},
    {Op::iadd, vpaddd, vpaddq},
    {Op::iand, vpand, vpand},
    {Op::ior, vpor, vpor},
    {Op::ixor, vpxor, vpxor},
    {Op::isub, vpsubd, vpsubq},
    {Op::imul, vpmulld, vpmullq},
    {Op::fsub, vsubps, vsubpd},
    {Op::fdiv, vdivps, vdivpd},
    {Op::fsqrt, vsqrtps, vsqrtpd},
    {Op::iabs, vpabsd, vpabsq},
    {Op::umin, vpminud, vpminuq},
    {Op::umax, vpmaxud, vpmaxuq},
    {Op::imin, vpminsd, vpminsq},
    {Op::imax, vpmaxsd, vpmaxsq},
    {Op::fround_even, vroundps, vroundpd, kNoException | 0},
    {Op::ffloor, vroundps, vroundpd, kNoException | 1},
    {Op::fceil, vroundps, vroundpd, kNoException | 2},
    {Op::ftrunc, vroundps, vroundpd, kNoException | 3},
};

// vpshufd's control for "each odd lane, also in the even lane below it".
constexpr int kOddLanes = 0xf5;

// Whether this is the 64-bit product of two unsigned words.
bool is_word_product(ir::Value value) {
  auto is_word = [](ir::Value factor) {
    return factor->is_constant() ? factor->bits() >> 32 == 0
                                 : factor->op == Op::u2u && factor->arg(0)->type.bits() == 32;
  };
  return value->op == Op::imul && value->type.bits() == 64 && is_word(value->arg(0)) &&
         is_word(value->arg(1));
}

// Whether an ior joins two shifts of a word that together rotate it.
bool is_rotation(ir::Value instr) {
  ir::Value left = instr->arg(0), right = instr->arg(1);
  if (left->op == Op::ushr) std::swap(left, right);
  return instr->type.bits() == 32 && left->op == Op::ishl && right->op == Op::ushr &&
         left->arg(0) == right->arg(0) && left->arg(1)->is_constant() && left->arg(1)->bits() - 1 < 31 &&
         right->arg(1)->equals(32 - left->arg(1)->bits());
}

}  // namespace

Lanes Selector::select_vector(ir::Value instr) {
  if (instr->type.scalar == Scalar::boolean) return {select_mask(instr)};
  switch (instr->op) {
    case Op::select: return select_blend(instr);
    case Op::ishl: return vector_shift(instr, {vpslld_imm, vpsllq_imm}, {vpsllvd, vpsllvq});
    case Op::ushr: return vector_shift(instr, {vpsrld_imm, vpsrlq_imm}, {vpsrlvd, vpsrlvq});
    case Op::ishr: return vector_shift(instr, {vpsrad_imm, vpsraq_imm}, {vpsravd, vpsravq});
    default: return each_half(instr, [&](unsigned half) { return vector_half(instr, half); });
  }
}

// The result for one of the registers that the lanes take.
Value Selector::vector_half(ir::Value instr, unsigned half) {
  unsigned size = is_wide(instr) ? 8 : 4;
  auto arg = [&](unsigned index) { return lanes(instr->arg(index))[half]; };
  switch (instr->op) {
    case Op::ffma: return multiply_add(instr, half);
    case Op::fmin:
    case Op::fmax: return float_extreme(instr, half);
    case Op::fneg: return b_.vector(vpxor, {arg(0), b_.splat(~low_mask(size * 8 - 1), size)});
    case Op::fabs: return b_.vector(vpand, {arg(0), b_.splat(low_mask(size * 8 - 1), size)});
    case Op::frsq: return reciprocal_square_root(arg(0));
    case Op::fldexp: return b_.vector(vscalefps, {arg(0), b_.vector(vcvtdq2ps, {arg(1)})});
    case Op::inot: return b_.vector(vpxor, {arg(0), b_.splat(low_mask(32))});
    case Op::ineg: return b_.vector(size == 8 ? vpsubq : vpsubd, {b_.zero(kVector), arg(0)});
    case Op::umul_high: return multiply_high(vpmuludq, instr->arg(0), instr->arg(1));
    case Op::imul_high: return multiply_high(vpmuldq, instr->arg(0), instr->arg(1));
    case Op::bit_count: return count_bits(arg(0));
    case Op::ufind_msb: return highest_bit(arg(0));
    case Op::dot2_bf16: return b_.vector(vdpbf16ps, {arg(2), arg(0), arg(1)});
    case Op::dot2_ss: return dot_words(arg(0), arg(1), arg(2));
    case Op::dot4_su:
    case Op::dot4_ss:
    case Op::dot4_uu: return dot_bytes(instr);
    case Op::ior:
      if (b_.avx512 && is_rotation(instr)) {
        ir::Value left = instr->arg(instr->arg(1)->op == Op::ishl);
        return b_.vector(vprold_imm, {word(left->arg(0)), imm(left->arg(1)->signed_value())});
      }
      break;
    case Op::imul:
      if (is_word_product(instr)) return b_.vector(vpmuludq, {arg(0), arg(1)});
      if (size == 8 && !b_.avx512) return multiply_wide(instr, half);
      break;
    case Op::umin:
    case Op::umax:
    case Op::imin:
    case Op::imax:
      if (size == 8 && !b_.avx512) return wide_extreme(instr->op, arg(0), arg(1));
      break;
    default: break;
  }
  const Direct* direct = std::ranges::find(kDirect, instr->op, &Direct::op);
  if (direct == std::end(kDirect)) unsupported(instr);
  Opcode opcode = size == 8 ? direct->wide : direct->narrow;
  if (direct->immediate >= 0) return b_.vector(opcode, {arg(0), imm(direct->immediate)});
  return instr->arg_count() == 1 ? b_.vector(opcode, {arg(0)}) : b_.vector(opcode, {arg(0), arg(1)});
}

Lanes Selector::each_half(ir::Value instr, FunctionRef<Value(unsigned half)> make) {
  Value low = make(0);
  return {low, !is_wide(instr) ? Value() : is_uniform(instr) ? low : make(1)};
}

Lanes Selector::vector_shift(ir::Value instr, std::array<Opcode, 2> by_constant,
                             std::array<Opcode, 2> by_lane) {
  bool wide = is_wide(instr);
  Lanes value = lanes(instr->arg(0));
  ir::Value count = instr->arg(1);
  if (count->is_constant()) {
    Operand bits = imm(static_cast<int64_t>(count->bits() % instr->type.bits()));
    return each_half(instr, [&](unsigned half) { return b_.vector(by_constant[wide], {value[half], bits}); });
  }
  Lanes counts = wide ? widen(vpmovzxdq, word(count), is_uniform(count)) : lanes(count);
  return each_half(instr, [&](unsigned half) {
    return b_.vector(by_lane[wide], {value[half], counts[half]});
  });
}

Value Selector::multiply_add(ir::Value instr, unsigned half) {
  static constexpr Opcode kForms[2][2][2] = {{{vfmadd231ps, vfmsub231ps}, {vfnmadd231ps, vfnmsub231ps}},
                                             {{vfmadd231pd, vfmsub231pd}, {vfnmadd231pd, vfnmsub231pd}}};
  std::array<Value, 3> operands;
  std::array<bool, 3> negated{};
  for (unsigned i = 0; i < 3; ++i) {
    ir::Value operand = instr->arg(i);
    negated[i] = operand->op == Op::fneg;
    operands[i] = lanes(negated[i] ? operand->arg(0) : operand)[half];
  }
  Opcode opcode = kForms[is_wide(instr)][negated[0] != negated[1]][negated[2]];
  return b_.vector(opcode, {operands[2], operands[0], operands[1]});
}

// One Newton step from the 14-bit estimate: within 1.1 ulp, in a third of the time of a root and a division.
Value Selector::reciprocal_square_root(Value value) {
  Value one = b_.splat(std::bit_cast<uint32_t>(1.0F)), estimate = b_.vector(vrsqrt14ps, {value});
  Value error = b_.vector(vfnmadd231ps, {one, b_.vector(vmulps, {value, estimate}), estimate});
  // For zero and infinity the estimate is exact and the error is a NaN, which loses to the second operand.
  error = b_.vector(vminps, {error, one});
  Value half = b_.vector(vmulps, {estimate, b_.splat(std::bit_cast<uint32_t>(0.5F))});
  return b_.vector(vfmadd231ps, {estimate, half, error});
}

Value Selector::wide_extreme(Op op, Value a, Value b) {
  Value less = compare_integers_avx2(op == Op::umin || op == Op::umax ? Op::ult : Op::ilt, a, b, true);
  return op == Op::umin || op == Op::imin ? blend(less, a, b, true) : blend(less, b, a, true);
}

Value Selector::highest_bit(Value value) {
  if (b_.avx512) return b_.vector(vpsubd, {b_.splat(31), b_.vector(vplzcntd, {value})});
  // The float's exponent. Clearing the second bit keeps it from rounding up; the sign bit lands above 31.
  Value sparse = b_.vector(vpandn, {b_.vector(vpsrld_imm, {value, imm(1)}), value});
  Value exponent = b_.vector(vpsrld_imm, {b_.vector(vcvtdq2ps, {sparse}), imm(23)});
  Value bit = b_.vector(vpsubd, {exponent, b_.splat(127)});
  return b_.vector(vpmaxsd, {b_.vector(vpminsd, {bit, b_.splat(31)}), b_.splat(low_mask(32))});
}

// The instructions give their second operand when either is a NaN.
Value Selector::float_extreme(ir::Value instr, unsigned half) {
  constexpr int kUnordered = 3;
  bool wide = is_wide(instr);
  ir::Value a = instr->arg(0), b = instr->arg(1);
  if (a->is_constant()) std::swap(a, b);
  Value first = lanes(a)[half], second = lanes(b)[half];
  Value result =
      b_.vector(instr->op == Op::fmin ? (wide ? vminpd : vminps) : (wide ? vmaxpd : vmaxps), {first, second});
  bool second_is_number = b->is_constant() && b->float_value() == b->float_value();
  if (!any(instr->mode & ir::Mode::keep_specials) || second_is_number) return result;
  return blend(compare_floats(second, second, kUnordered, wide), first, result, wide);
}

// The high words of a * b + addend, which is null or a uniform i64.
Value Selector::multiply_high(Opcode multiply_even, ir::Value a, ir::Value b, ir::Value addend) {
  auto odd_lanes = [&](ir::Value factor) {
    return is_uniform(factor) ? word(factor) : b_.vector(vpshufd, {word(factor), imm(kOddLanes)});
  };
  auto multiply = [&](Value x, Value y) {
    Value product = b_.vector(multiply_even, {x, y});
    return addend ? b_.vector(vpaddq, {product, word(addend)}) : product;
  };
  Value odd = multiply(odd_lanes(a), odd_lanes(b));
  return blend_fixed(0x5555, b_.vector(vpshufd, {multiply(word(a), word(b)), imm(kOddLanes)}), odd);
}

// The high words of 64-bit lanes. Those of a product of words never need to be spread over two registers.
Value Selector::high_words(ir::Value value) {
  ir::Value product = value, addend = nullptr;
  if (value->op == Op::iadd) {
    unsigned first = is_uniform(value->arg(0));
    product = value->arg(first);
    addend = value->arg(1 - first);
  }
  if (!is_word_product(product) || (addend && !is_uniform(addend))) return pick_dwords(lanes(value), 1);
  auto narrow = [](ir::Value factor) { return factor->is_constant() ? factor : factor->arg(0); };
  return multiply_high(vpmuludq, narrow(product->arg(0)), narrow(product->arg(1)), addend);
}

// One multiply of words gives both cross products.
Value Selector::multiply_wide(ir::Value instr, unsigned half) {
  constexpr int kSwapWords = 0xb1;
  ir::Value factor = instr->arg(1);
  Value a = lanes(instr->arg(0))[half], b = lanes(factor)[half];
  Value swapped = factor->is_constant() ? b_.splat(std::rotl(factor->bits(), 32), 8)
                                        : b_.vector(vpshufd, {b, imm(kSwapWords)});
  Value cross = b_.vector(vpmulld, {a, swapped});
  Value middle = b_.vector(
      vpsllq_imm, {b_.vector(vpaddd, {cross, b_.vector(vpshufd, {cross, imm(kSwapWords)})}), imm(32)});
  return b_.vector(vpaddq, {b_.vector(vpmuludq, {a, b}), middle});
}

// Looks each nibble up in a table, then adds a lane's four bytes.
Value Selector::count_bits(Value value) {
  static constexpr uint32_t kNibbleCounts[] = {0x02010100, 0x03020201, 0x03020201, 0x04030302};
  Value table = b_.dwords([](unsigned lane) { return kNibbleCounts[lane % 4]; });
  auto look_up = [&](Value bits) {
    return b_.vector(vpshufb, {table, b_.vector(vpand, {bits, b_.splat(0x0f0f0f0f)})});
  };
  Value bytes = b_.vector(vpaddd, {look_up(value), look_up(b_.vector(vpsrld_imm, {value, imm(4)}))});
  return b_.vector(vpsrld_imm, {b_.vector(vpmulld, {bytes, b_.splat(0x01010101)}), imm(24)});
}

// A null sum is zero.
Value Selector::dot_words(Value a, Value b, Value sum) {
  if (has_vnni_ && sum) return b_.vector(vpdpwssd, {sum, a, b});
  Value products = b_.vector(vpmaddwd, {a, b});
  return sum ? b_.vector(vpaddd, {sum, products}) : products;
}

Value Selector::dot_bytes(ir::Value instr) {
  Value a = word(instr->arg(0)), b = word(instr->arg(1)), sum = word(instr->arg(2));
  if (has_vnni_ && instr->op == Op::dot4_su) return b_.vector(vpdpbusd, {sum, b, a});
  if (instr->arg(2)->equals(0)) sum = {};
  if (!ranges_) ranges_.emplace(shader_);
  if (instr->op == Op::dot4_su && ((*ranges_)[instr->arg(1)].bits & 0x80808080) == 0)
    return dot_words(b_.vector(vpmaddubsw, {b, a}), b_.splat(0x00010001), sum);
  // vpmaddubsw could saturate, so the even and the odd bytes are widened to words first.
  auto odd = [&](Value bytes, bool is_signed) {
    return b_.vector(is_signed ? vpsraw_imm : vpsrlw_imm, {bytes, imm(8)});
  };
  auto even = [&](Value bytes, bool is_signed) {
    return is_signed ? odd(b_.vector(vpsllw_imm, {bytes, imm(8)}), true)
                     : b_.vector(vpand, {bytes, b_.splat(0x00ff00ff)});
  };
  bool a_signed = instr->op != Op::dot4_uu, b_signed = instr->op == Op::dot4_ss;
  sum = dot_words(even(a, a_signed), even(b, b_signed), sum);
  return dot_words(odd(a, a_signed), odd(b, b_signed), sum);
}

}  // namespace tessera::x86
