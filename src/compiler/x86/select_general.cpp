// Selects uniform integer and boolean arithmetic, in general registers.
//
// A boolean is 0 or 1, and the upper half of a 32-bit value is zero.
#include <optional>
#include <utility>

#include "compiler/x86/selector.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

unsigned width_of(ir::Value value) { return value->type.bits() == 64 ? 8 : 4; }

std::optional<int32_t> as_immediate(ir::Value value) {
  if (!value->is_constant()) return {};
  auto low = static_cast<int32_t>(value->bits());
  if (value->type.bits() == 64 && value->signed_value() != low) return {};
  return low;
}

std::optional<Condition> condition_of(Op op) {
  switch (op) {
    case Op::ieq: return Condition::e;
    case Op::ine: return Condition::ne;
    case Op::ilt:
    case Op::imin: return Condition::l;
    case Op::ige:
    case Op::imax: return Condition::ge;
    case Op::ult:
    case Op::umin: return Condition::b;
    case Op::uge:
    case Op::umax: return Condition::ae;
    default: return {};
  }
}

// The condition that holds when the operands change places.
Condition mirrored(Condition condition) {
  switch (condition) {
    case Condition::l: return Condition::g;
    case Condition::ge: return Condition::le;
    case Condition::b: return Condition::a;
    case Condition::ae: return Condition::be;
    default: return condition;
  }
}

}  // namespace

Value Selector::select_general(ir::Value instr) {
  ir::Value a = instr->arg(0);
  unsigned width = width_of(a);
  switch (instr->op) {
    case Op::iadd: return general_sum(instr);
    case Op::isub: return general_binary(instr, sub, sub_imm);
    case Op::imul: return general_binary(instr, imul, imul_imm);
    case Op::iand: return general_binary(instr, and_, and_imm);
    case Op::ior: return general_binary(instr, or_, or_imm);
    case Op::ixor: return general_binary(instr, xor_, xor_imm);
    case Op::ishl: return general_shift(instr, shlx, shl_imm);
    case Op::ushr: return general_shift(instr, shrx, shr_imm);
    case Op::ishr: return general_shift(instr, sarx, sar_imm);
    case Op::ineg: return b_.op(neg, width, {general(a)});
    case Op::inot:
      return a->type.bits() == 1 ? b_.op(xor_imm, 4, {general(a), imm(1)}) : b_.op(not_, width, {general(a)});
    case Op::iabs:
      return choose({test, width, general(a), general(a), Condition::s}, b_.op(neg, width, {general(a)}),
                    general(a));
    case Op::umin:
    case Op::umax:
    case Op::imin:
    case Op::imax: return choose(general_comparison(instr), general(a), general(instr->arg(1)));
    case Op::select: return choose(test_of(a), general(instr->arg(1)), general(instr->arg(2)));
    case Op::umul_high:
    case Op::imul_high: return general_multiply_high(instr);
    case Op::udiv:
    case Op::umod: return general_divide(instr);
    case Op::bit_count: return b_.op(popcnt, width, {general(a)});
    case Op::ufind_msb: return b_.op(sub, 4, {b_.integer(width * 8 - 1), b_.op(lzcnt, width, {general(a)})});
    case Op::find_lsb:
      return choose({test, width, general(a), general(a), Condition::ne}, b_.op(tzcnt, width, {general(a)}),
                    b_.integer(low_mask(32)));
    case Op::u2u:
    case Op::i2i: return general_resize(instr);
    case Op::bitcast: return general(a);
    case Op::high32: return b_.op(shr_imm, 8, {general(a), imm(32)});
    case Op::pack64: return b_.op(or_, 8, {general(a), b_.op(shl_imm, 8, {general(instr->arg(1)), imm(32)})});
    default: break;
  }
  if (!condition_of(instr->op)) unsupported(instr);
  return to_boolean(general_comparison(instr));
}

Value Selector::general_binary(ir::Value instr, Opcode opcode, Opcode with_immediate) {
  ir::Value a = instr->arg(0), b = instr->arg(1);
  if (instr->is(ir::Trait::commutative) && a->is_constant()) std::swap(a, b);
  if (auto immediate = as_immediate(b))
    return b_.op(with_immediate, width_of(a), {general(a), imm(*immediate)});
  return b_.op(opcode, width_of(a), {general(a), general(b)});
}

// lea shifts one term on the way, and overwrites neither.
Value Selector::general_sum(ir::Value instr) {
  for (unsigned i = 0; i < 2; ++i) {
    ir::Value scaled = instr->arg(i), other = instr->arg(1 - i);
    if (scaled->op != Op::ishl || scaled->parent != instr->parent || other->is_constant()) continue;
    if (!scaled->arg(1)->is_constant() || scaled->arg(1)->bits() > 3) continue;
    auto scale = static_cast<uint8_t>(1 << scaled->arg(1)->bits());
    return b_.load(lea, width_of(instr),
                   {.base = general(other), .index = general(scaled->arg(0)), .scale = scale});
  }
  return general_binary(instr, add, add_imm);
}

Value Selector::general_shift(ir::Value instr, Opcode opcode, Opcode with_immediate) {
  ir::Value a = instr->arg(0), count = instr->arg(1);
  if (!count->is_constant()) return b_.op(opcode, width_of(a), {general(a), general(count)});
  return b_.op(with_immediate, width_of(a),
               {general(a), imm(static_cast<int64_t>(count->bits() % a->type.bits()))});
}

Value Selector::general_multiply_high(ir::Value instr) {
  auto extend = [&](ir::Value factor) {
    return instr->op == Op::imul_high ? b_.op(movsxd, 4, {general(factor)}) : general(factor);
  };
  return b_.op(shr_imm, 8, {b_.op(imul, 8, {extend(instr->arg(0)), extend(instr->arg(1))}), imm(32)});
}

Value Selector::general_divide(ir::Value instr) {
  unsigned width = width_of(instr);
  Value divisor = general(instr->arg(1));
  divisor = choose({test, width, divisor, divisor, Condition::ne}, divisor, b_.integer(1));
  Operand results[] = {Operand(b_.new_value(kGeneral)).fixed_to(kRax),
                       Operand(b_.new_value(kGeneral)).fixed_to(kRdx)};
  results[1].early_clobber = true;
  Operand sources[] = {divisor, in_role(Role::implicit, general(instr->arg(0))).fixed_to(kRax)};
  b_.emit(div, Form{.width = static_cast<uint8_t>(width)}, results, sources);
  return results[instr->op == Op::umod].value;
}

Value Selector::general_resize(ir::Value instr) {
  ir::Value source = instr->arg(0);
  unsigned from = source->type.bits(), to = instr->type.bits();
  if (to < from) return to == 32 ? b_.op(mov, 4, {general(source)}) : general(source);
  if (instr->op == Op::u2u) return general_extended(source, false);
  if (from == 32) return b_.op(movsxd, 4, {general(source)});
  return b_.op(from == 8 ? movsx_8 : movsx_16, width_of(instr), {general(source)});
}

Value Selector::general_extended(ir::Value value, bool is_signed) {
  unsigned bits = value->type.bits();
  if (bits != 8 && bits != 16) return general(value);
  if (is_signed) return b_.op(bits == 8 ? movsx_8 : movsx_16, 4, {general(value)});
  if (is_zero_extended(value)) return general(value);
  return b_.op(bits == 8 ? movzx_8 : movzx_16, 4, {general(value)});
}

Test Selector::general_comparison(ir::Value instr) {
  ir::Value a = instr->arg(0), b = instr->arg(1);
  Condition condition = *condition_of(instr->op);
  if (a->is_constant()) {
    std::swap(a, b);
    condition = mirrored(condition);
  }
  if ((condition == Condition::e || condition == Condition::ne) && b->equals(0) && a->op == Op::iand) {
    if (auto bits = as_immediate(a->arg(1)))
      return {test_imm, width_of(a), general(a->arg(0)), imm(*bits), condition};
  }
  if (auto immediate = as_immediate(b)) return {cmp_imm, width_of(a), general(a), imm(*immediate), condition};
  return {cmp, width_of(a), general(a), general(b), condition};
}

// Repeats a nearby comparison rather than testing its result.
Test Selector::test_of(ir::Value condition) {
  if (condition->parent == current_->parent && forms_[condition].in_general) {
    if (condition_of(condition->op)) return general_comparison(condition);
    if (condition->op == Op::iand)
      return {test, 4, general(condition->arg(0)), general(condition->arg(1)), Condition::ne};
    if (is_vote(condition)) return vote_test(condition);
    if (condition->op == Op::inot) {
      Test inverse = test_of(condition->arg(0));
      inverse.condition = !inverse.condition;
      return inverse;
    }
  }
  if (is_in_vectors(condition)) return any_lane(mask(condition));
  Value boolean = general(condition);
  return {test, 4, boolean, boolean, Condition::ne};
}

backend::Instruction& Selector::emit_test(const Test& test, Consumer consumer) {
  Form form{.width = static_cast<uint8_t>(test.width), .condition = test.condition, .consumer = consumer};
  bool defines = consumer != Consumer::branch;
  Operand result = defines ? b_.new_value(kGeneral) : Value();
  Operand sources[] = {test.a, test.b};
  return b_.emit(test.opcode, form, {&result, defines}, sources);
}

Value Selector::to_boolean(const Test& test) { return emit_test(test, Consumer::set).result().value; }

Value Selector::choose(const Test& test, Value if_true, Value if_false) {
  backend::Instruction& instruction = emit_test(test, Consumer::select);
  b_.add_source(instruction, Role::if_true, if_true);
  b_.add_source(instruction, Role::if_false, if_false);
  return instruction.result().value;
}

}  // namespace tessera::x86
