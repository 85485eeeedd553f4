// The integer pipe takes an instruction every other cycle, and so does the multiplier. Moves, additions and
// left shifts can run on either, so they go to the one that has had less to do.
#include <algorithm>

#include "compiler/sm90/program.h"

namespace tessera::sm90 {
namespace {

bool is_zero(const Operand& operand) { return operand.kind == Kind::gpr && operand.value == kRZ; }

// The sources of an IMAD that does the same, if one does.
std::optional<std::array<Operand, 3>> as_multiply_add(const Instruction& instruction) {
  const std::span<const Operand> sources = instruction.sources();
  const Operand zero = Operand::of(Kind::gpr, kRZ);
  switch (instruction.opcode) {
    case Opcode::mov: return {{zero, zero, sources[0]}};
    case Opcode::iadd3:
      if (!is_zero(sources[2])) return {};
      return {{sources[0], Operand::immediate(1), sources[1]}};
    case Opcode::lea: return {{sources[0], Operand::immediate(1U << sources[2].value), sources[1]}};
    case Opcode::shf:
      if (instruction.modifiers != (ShiftType::u32 | Flag::wrap) || sources[1].kind != Kind::immediate)
        return {};
      return {{sources[0], Operand::immediate(1U << sources[1].value % 32), zero}};
    default: return {};
  }
}

bool move_to_multiplier(Instruction& instruction) {
  const auto sources = as_multiply_add(instruction);
  if (!sources) return false;
  const auto [a, b, c] = *sources;
  Instruction moved{
      .opcode = Opcode::imad, .guard = instruction.guard, .operands = {instruction.operands[0], a, b, c}};
  if (instruction.opcode == Opcode::iadd3 && c.kind != Kind::gpr) {
    moved.opcode = Opcode::viadd;
    moved.operands = {instruction.operands[0], a, c};
  }
  if (info(moved.opcode).find_form(moved.operands) == nullptr) return false;
  instruction = moved;
  return true;
}

}  // namespace

void balance_pipes(Program& program) {
  // Half-instructions by which the integer pipe is ahead. The bound makes it forget the distant past.
  constexpr int kMemory = 12;
  int lead = 0;
  for (Instruction& instruction : program) {
    if (lead > 0) move_to_multiplier(instruction);
    const Unit unit = info(instruction.opcode).unit;
    const bool is_float = is_f32_arithmetic(instruction.opcode);
    // f32 arithmetic has a second pipe besides the multiplier.
    const int work = unit == Unit::alu                         ? 2
                     : unit == Unit::wide                      ? -4
                     : is_float                                ? -1
                     : unit == Unit::fma || unit == Unit::half ? -2
                                                               : 0;
    lead = std::clamp(lead + work, -kMemory, kMemory);
  }
}

}  // namespace tessera::sm90
