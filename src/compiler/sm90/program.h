// A kernel as a list of physical instructions, between register allocation and encoding.
#pragma once

#include <vector>

#include "compiler/sm90/table.h"

namespace tessera::sm90 {

// Until it is encoded, a branch's or a BSSY's last operand is the index of an instruction.
using Program = std::vector<Instruction>;

inline bool is_branch(const Instruction& instruction) {
  return instruction.opcode == Opcode::bra || instruction.opcode == Opcode::bra_uniform;
}

inline bool falls_through(const Instruction& instruction) {
  return instruction.is_guarded() ||
         (instruction.opcode != Opcode::bra && instruction.opcode != Opcode::exit);
}

inline bool is_f32_arithmetic(Opcode opcode) {
  return opcode == Opcode::fadd || opcode == Opcode::fmul || opcode == Opcode::ffma;
}

// Null if it has none.
inline Operand* target_of(Instruction& instruction) {
  if (!is_branch(instruction) && instruction.opcode != Opcode::bssy) return nullptr;
  return &instruction.operands[info(instruction.opcode).operand_count() - 1];
}

// The registers of all files in one numbering.
inline constexpr unsigned kRegisterCount = 256 + 64 + 8 + 8;
inline unsigned first_register(const Operand& operand) {
  constexpr unsigned kFirst[] = {0, 256, 320, 328};
  return kFirst[static_cast<unsigned>(operand.kind)] + operand.value;
}

template <class Visit>
void for_each_register(std::span<const Operand> operands, const Visit& visit) {
  for (const Operand& operand : operands) {
    if (!operand.is_allocated()) continue;
    for (unsigned i = 0; i < operand.size; ++i) visit(first_register(operand) + i, operand.kind);
  }
}

// Moves integer work from the busier of two pipes to the other.
void balance_pipes(Program& program);

// Gives scoreboards to the instructions whose time varies, and waits to those that depend on them. With
// `serialize`, every instruction waits for all earlier ones.
void assign_scoreboards(Program& program, bool serialize);

// Sets stall counts, adding NOPs where one is too long, and then the yield and reuse hints.
void assign_stalls(Program& program, bool serialize);

}  // namespace tessera::sm90
