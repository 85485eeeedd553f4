// Selects comparisons, their logic and their uses. A mask is a mask register with AVX-512, and with AVX2 a
// vector whose 32-bit lanes are all ones or all zeros.
#include <algorithm>
#include <utility>

#include "compiler/x86/selector.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

// The immediates of vcmpps and vpcmpd.
struct Predicate {
  Op op;
  int plain, mirrored;
};
constexpr Predicate kPredicates[] = {
    {Op::ieq, 0, 0}, {Op::ine, 4, 4}, {Op::ilt, 1, 6},  {Op::ige, 5, 2},       {Op::ult, 1, 6},
    {Op::uge, 5, 2}, {Op::feq, 0, 0}, {Op::fneu, 4, 4}, {Op::flt, 0x11, 0x1e}, {Op::fge, 0x1d, 0x12},
};

const Predicate* predicate_of(Op op) {
  const Predicate* found = std::ranges::find(kPredicates, op, &Predicate::op);
  return found == std::end(kPredicates) ? nullptr : found;
}

}  // namespace

Value Selector::select_mask(ir::Value instr) {
  ir::Value a = instr->arg(0);
  if (a->type.scalar != Scalar::boolean) return comparison(instr);
  if (instr->op == Op::inot) return invert(mask(a));
  ir::Value b = instr->arg(1);
  switch (instr->op) {
    case Op::iand:
      if (b->op == Op::inot && is_in_vectors(b)) std::swap(a, b);
      if (a->op == Op::inot && is_in_vectors(a)) return logic(kandnw, vpandn, mask(a->arg(0)), mask(b));
      return logic(kandw, vpand, mask(a), mask(b));
    case Op::ior: return logic(korw, vpor, mask(a), mask(b));
    case Op::ixor:
    case Op::ine: return logic(kxorw, vpxor, mask(a), mask(b));
    case Op::ieq: return logic(kxnorw, vpcmpeqd, mask(a), mask(b));
    case Op::select:
      return logic(korw, vpor, logic(kandw, vpand, mask(a), mask(b)),
                   logic(kandnw, vpandn, mask(a), mask(instr->arg(2))));
    default: unsupported(instr);
  }
}

Value Selector::logic(Opcode on_masks, Opcode on_vectors, Value a, Value b) {
  return b_.avx512 ? b_.op(on_masks, 4, {a, b}) : b_.vector(on_vectors, {a, b});
}

Value Selector::invert(Value mask) {
  return b_.avx512 ? b_.op(knotw, 4, {mask}) : b_.vector(vpxor, {mask, b_.splat(low_mask(32))});
}

Value Selector::comparison(ir::Value instr) {
  const Predicate* predicate = predicate_of(instr->op);
  if (!predicate) unsupported(instr);
  ir::Value a = instr->arg(0), b = instr->arg(1);
  bool wide = is_wide(a), is_float = ir::is_float(a->type.scalar);
  bool tests_bits = (instr->op == Op::ieq || instr->op == Op::ine) && a->op == Op::iand && b->equals(0);
  if (tests_bits && b_.avx512 && !wide && is_in_vectors(a))
    return b_.vector(instr->op == Op::ine ? vptestmd : vptestnmd, {word(a->arg(0)), word(a->arg(1))});

  // Only the second operand can come from memory.
  bool mirror = a->is_constant() && (is_float || b_.avx512);
  Lanes first = lanes(mirror ? b : a), second = lanes(mirror ? a : b);
  int immediate = mirror ? predicate->mirrored : predicate->plain;
  auto compare = [&](unsigned half) {
    if (is_float) return compare_floats(first[half], second[half], immediate, wide);
    if (!b_.avx512) return compare_integers_avx2(instr->op, first[half], second[half], wide);
    bool is_unsigned = instr->op == Op::ult || instr->op == Op::uge;
    Opcode opcode = is_unsigned ? (wide ? vpcmpuq : vpcmpud) : (wide ? vpcmpq : vpcmpd);
    return b_.vector(opcode, {first[half], second[half], imm(immediate)});
  };
  if (!wide) return compare(0);
  Lanes halves{compare(0), compare(1)};
  return b_.avx512 ? b_.op(kunpckbw, 4, {halves.high, halves.low}) : pick_dwords(halves, 0);
}

Value Selector::compare_floats(Value a, Value b, int predicate, bool wide) {
  Opcode opcode = b_.avx512 ? (wide ? vcmppd_mask : vcmpps_mask) : (wide ? vcmppd : vcmpps);
  return b_.vector(opcode, {a, b, imm(predicate)});
}

// AVX2 has only "equal" and signed "greater".
Value Selector::compare_integers_avx2(Op op, Value a, Value b, bool wide) {
  if (op == Op::ine) return invert(compare_integers_avx2(Op::ieq, a, b, wide));
  if (op == Op::ieq) return b_.vector(wide ? vpcmpeqq : vpcmpeqd, {a, b});
  if (!wide && (op == Op::uge || op == Op::ige))
    return b_.vector(vpcmpeqd, {b_.vector(op == Op::uge ? vpmaxud : vpmaxsd, {a, b}), a});
  if (op == Op::ult || op == Op::uge) {
    Value sign = wide ? b_.splat(~low_mask(63), 8) : b_.splat(~low_mask(31));
    a = b_.vector(vpxor, {a, sign});
    b = b_.vector(vpxor, {b, sign});
  }
  Value less = b_.vector(wide ? vpcmpgtq : vpcmpgtd, {b, a});
  return op == Op::ilt || op == Op::ult ? less : invert(less);
}

// The masks of the two registers that 64-bit lanes take.
Lanes Selector::split_mask(Value mask) {
  return b_.avx512 ? Lanes{mask, b_.op(kshiftrw, 4, {mask, imm(8)})} : widen(vpmovsxdq, mask, false);
}

Lanes Selector::select_blend(ir::Value instr) {
  ir::Value condition = instr->arg(0), if_true = instr->arg(1), if_false = instr->arg(2);
  if (condition->op == Op::inot && is_in_vectors(condition)) {
    condition = condition->arg(0);
    std::swap(if_true, if_false);
  }
  bool wide = is_wide(instr);
  if (condition->op == Op::flt && instr->type.bits() >= 32) {
    // These two are exactly "a < b ? a : b" and "a > b ? a : b".
    bool is_least = condition->arg(0) == if_true && condition->arg(1) == if_false;
    if (is_least || (condition->arg(1) == if_true && condition->arg(0) == if_false)) {
      Opcode opcode = is_least ? (wide ? vminpd : vminps) : (wide ? vmaxpd : vmaxps);
      return each_half(instr, [&](unsigned half) {
        return b_.vector(opcode, {lanes(if_true)[half], lanes(if_false)[half]});
      });
    }
  }
  if (condition->op == Op::lanes && !wide && !b_.avx512) {
    uint32_t bits = 0;
    for (unsigned lane = 0; lane < b_.lanes(); ++lane) bits |= condition->arg(lane)->bits() << lane;
    return {blend_fixed(bits, word(if_true), word(if_false))};
  }
  Value whole = mask(condition);
  Lanes masks = !wide || is_uniform(condition) ? Lanes{whole, whole} : split_mask(whole);
  return each_half(instr, [&](unsigned half) {
    if (if_false->equals(0)) return keep(masks[half], lanes(if_true)[half], wide);
    if (if_true->equals(0) && !b_.avx512) return b_.vector(vpandn, {masks[half], lanes(if_false)[half]});
    return blend(masks[half], lanes(if_true)[half], lanes(if_false)[half], wide);
  });
}

Value Selector::blend(Value mask, Value if_true, Value if_false, bool wide) {
  if (!b_.avx512) return b_.vector(vblendvps, {if_false, if_true, mask});
  backend::Instruction& instruction = b_.emit(wide ? vpblendmq : vpblendmd, b_.width, {if_false, if_true});
  b_.add_source(instruction, Role::mask, mask);
  return instruction.result().value;
}

Value Selector::blend_fixed(uint32_t lanes, Value if_set, Value if_clear) {
  if (b_.avx512) return blend(b_.constant_mask(lanes), if_set, if_clear, false);
  return b_.vector(vpblendd, {if_clear, if_set, imm(lanes & 0xff)});
}

// Clears the lanes outside the mask. A null mask keeps them all.
Value Selector::keep(Value mask, Value value, bool wide) {
  if (!mask) return value;
  if (!b_.avx512) return b_.vector(vpand, {mask, value});
  return b_.under_mask(b_.emit(wide ? vmovupd : vmovups, b_.width, {value}), mask).result().value;
}

bool Selector::is_vote(ir::Value value) { return value->op == Op::any_lane || value->op == Op::all_lanes; }

// The test instructions combine two masks themselves.
Test Selector::vote_test(ir::Value vote) {
  ir::Value condition = vote->arg(0);
  bool wants_all = vote->op == Op::all_lanes;
  if (condition->op == Op::ior && condition->parent == vote->parent) {
    ir::Value a = condition->arg(0), b = condition->arg(1);
    if (b_.avx512) return {kortestw, 4, mask(a), mask(b), wants_all ? Condition::b : Condition::ne};
    if (a->op == Op::inot) std::swap(a, b);
    if (wants_all && b->op == Op::inot) return {vtestps, b_.width, mask(a), mask(b->arg(0)), Condition::b};
  }
  return wants_all ? every_lane(mask(condition)) : any_lane(mask(condition));
}

Test Selector::any_lane(Value mask) {
  return b_.avx512 ? Test{kortestw, 4, mask, mask, Condition::ne}
                   : Test{vtestps, b_.width, mask, mask, Condition::ne};
}

Test Selector::every_lane(Value mask) {
  if (b_.avx512) return {kortestw, 4, mask, mask, Condition::b};
  return {vtestps, b_.width, mask, b_.splat(low_mask(32)), Condition::b};
}

Value Selector::mask_to_bits(Value mask) {
  return b_.avx512 ? b_.op(kmovw_to_general, 4, {mask}) : b_.vector(vmovmskps, {mask});
}

Value Selector::bits_to_mask(Value bits) {
  if (b_.avx512) return b_.op(kmovw_from_general, 4, {bits});
  Value own_bit = b_.dwords([](unsigned lane) { return 1u << lane; });
  return b_.vector(vpcmpeqd, {b_.vector(vpand, {broadcast(bits, false), own_bit}), own_bit});
}

}  // namespace tessera::x86
