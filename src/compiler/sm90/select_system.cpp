// Selects system values, subgroup operations, and the ops that stand for one instruction.
#include "compiler/sm90/selector.h"
#include "compiler/sm90/truth_table.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

constexpr uint32_t kWarpsPerSm = 64;
// The driver keeps the number of multiprocessors here, in constant bank 0.
constexpr uint32_t kSmCountOffset = 0x10c;

SpecialRegister after(SpecialRegister first, unsigned count) {
  return static_cast<SpecialRegister>(static_cast<unsigned>(first) + count);
}

Redux redux_of(Op op) {
  switch (op) {
    case Op::iadd: return Redux::sum;
    case Op::iand: return Redux::bit_and;
    case Op::ior: return Redux::bit_or;
    case Op::ixor: return Redux::bit_xor;
    case Op::imin:
    case Op::umin: return Redux::min;
    default: return Redux::max;
  }
}

}  // namespace

// For those that never change.
Source Selector::special(SpecialRegister special) {
  const bool is_uniform =
      special >= SpecialRegister::ctaid_x && special <= SpecialRegister::ctaid_z && e_.has_uniform_datapath();
  return e_.at_entry(kSpecialRegister | static_cast<uint32_t>(special),
                     [&] { return e_.op(is_uniform ? Opcode::s2ur : Opcode::s2r, {immediate(special)}); });
}

bool Selector::select_system(ir::Value instr) {
  auto done = [&](const Source& result) {
    define(instr, result);
    return true;
  };
  switch (instr->op) {
    case Op::workgroup_id: return done(special(after(SpecialRegister::ctaid_x, instr->axis())));
    case Op::local_invocation_index: return done(special(SpecialRegister::tid_x));
    case Op::subgroup_invocation: return done(special(SpecialRegister::laneid));
    case Op::subgroup_count: return done(immediate(divide_up(shader_.invocations(), kWarpSize)));
    case Op::subgroup_id:
      return done(e_.at_entry(kWarpIndex, [&] {
        const Source index = shift(Op::ushr, special(SpecialRegister::tid_x), immediate(5));
        return e_.has_uniform_datapath() ? e_.to_file(index, kUgprs) : index;
      }));
    case Op::clock: {
      const bool is_global = instr->scope() == ir::Scope::device;
      return done(e_.op(Opcode::cs2r,
                        {immediate(is_global ? SpecialRegister::globaltimerlo : SpecialRegister::clocklo)}));
    }
    case Op::processor_info: break;
    default: return false;
  }
  switch (instr->processor_value()) {
    case ir::ProcessorValue::sm_id: return done(special(SpecialRegister::virtualsmid));
    case ir::ProcessorValue::sm_count: return done(Source::constant(kSmCountOffset));
    case ir::ProcessorValue::warps_per_sm: return done(immediate(kWarpsPerSm));
    default:
      return done(e_.logic(kFirst & kSecond, {shift(Op::ushr, special(SpecialRegister::virtid), immediate(8)),
                                              immediate(kWarpsPerSm - 1)}));
  }
}

// The last source bounds the lane: from below when shuffling up, from above otherwise.
Source Selector::select_shuffle(ir::Value instr, Shuffle mode) {
  Source lane = word(instr->arg(1));
  if (is_immediate(lane)) lane.bits %= kWarpSize;
  return e_.op(Opcode::shfl, {word(instr->arg(0)), lane, immediate(mode == Shuffle::up ? 0 : kWarpSize - 1)},
               mode);
}

Source Selector::select_reduce(ir::Value instr) {
  const Op op = instr->alu_op();
  backend::Instruction& reduce =
      e_.emit(Opcode::redux, {word(instr->arg(0))},
              redux_of(op) | Modifiers(Flag::is_signed, op == Op::imin || op == Op::imax));
  if (e_.can_be_uniform()) return reduce.result();
  reduce.result() = Source::physical(kUgprs, kScratchUgpr);
  reduce.writes = kOrder;
  backend::Instruction& move = e_.emit(Opcode::mov, {reduce.result()});
  move.flags = 0;
  move.reads = kOrder;
  return move.result();
}

bool Selector::select_subgroup(ir::Value instr) {
  auto done = [&](const Source& result) {
    define(instr, result);
    return true;
  };
  switch (instr->op) {
    case Op::ballot_word:
      if (instr->word() != 0) return done(immediate(0));
      return done(e_.op(e_.can_be_uniform() ? Opcode::uballot : Opcode::ballot, {word(instr->arg(0))}));
    case Op::vote_any: return done(e_.op(Opcode::vote, {word(instr->arg(0))}, Vote::any));
    case Op::vote_all: return done(e_.op(Opcode::vote, {word(instr->arg(0))}, Vote::all));
    case Op::read_invocation:
    case Op::shuffle: return done(select_shuffle(instr, Shuffle::idx));
    case Op::shuffle_xor: return done(select_shuffle(instr, Shuffle::bfly));
    case Op::shuffle_up: return done(select_shuffle(instr, Shuffle::up));
    case Op::shuffle_down: return done(select_shuffle(instr, Shuffle::down));
    case Op::reduce: return done(select_reduce(instr));
    default: return false;
  }
}

void Selector::select_row(ir::Value instr, Opcode opcode, Modifiers modifiers) {
  std::vector<Source> sources;
  Source enable = truth(true);
  ir::ValueSpan args = instr->args();
  if (instr->is(ir::Trait::addressed)) {
    const Address address = address_of(instr);
    sources = {address.index, address.base, immediate(address.offset)};
    enable = word(instr->address().enable);
    args = args.subspan(4);
  }
  for (ir::Value arg : args) sources.push_back(operand(arg));
  for (const ir::Attribute attribute : ir::info(instr->op).attributes) {
    const bool is_wanted = info(opcode).result_count + sources.size() < info(opcode).operand_count();
    if (is_wanted && ir::info(attribute).kind == ir::AttributeInfo::Kind::number)
      sources.push_back(immediate(instr->slots[instr->slot(attribute)]));
  }
  const backend::Instruction& instruction = is_truth(enable, true)
                                                ? e_.emit(opcode, sources, modifiers)
                                                : e_.emit_if(enable, opcode, sources, modifiers);
  if (!instr->type.is_none()) define(instr, instruction.result());
}

}  // namespace tessera::sm90
