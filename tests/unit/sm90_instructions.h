// Makes a random instance of everything in the SM90 table.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "compiler/sm90/table.h"

namespace tessera::sm90 {

// Operands avoid RZ, PT and small immediates, for which nvdisasm has shorthands.
class RandomInstructions {
 public:
  // Every form with every value of each modifier.
  std::vector<Instruction> all() {
    std::vector<Instruction> instructions;
    for (unsigned index = 0; index < kOpcodeCount; ++index) {
      const auto opcode = static_cast<Opcode>(index);
      size_t rounds = 4;
      for (const ModifierInfo& modifier : info(opcode).modifiers) {
        rounds = std::max(rounds, 2 * modifier.choices.size());
      }
      for (const Form& form : info(opcode).forms) {
        for (size_t round = 0; round < rounds; ++round) instructions.push_back(make(opcode, form, round));
      }
    }
    return instructions;
  }

 private:
  uint32_t below(uint64_t limit) { return static_cast<uint32_t>(random_() % limit); }

  Instruction make(Opcode opcode, const Form& form, size_t round) {
    Instruction instruction{.opcode = opcode};
    do {
      instruction.modifiers = {};
      for (const ModifierInfo& modifier : info(opcode).modifiers) {
        const size_t count = modifier.choices.size();
        const Choice& choice = modifier.choices[round < count ? round : below(count)];
        instruction.modifiers = instruction.modifiers | Modifiers(modifier.field, choice.value);
      }
      round = SIZE_MAX;
    } while (!is_meaningful(instruction));
    for (size_t i = 0; i < form.slots.size(); ++i) {
      instruction.operands[i] = operand(form.slots[i], instruction.modifiers);
    }
    if (opcode == Opcode::iadd3 || opcode == Opcode::uiadd3) instruction.operands[1].negate = false;
    if (below(2) != 0) {
      instruction.guard =
          Operand::of(info(opcode).is_uniform ? Kind::upredicate : Kind::predicate, below(kPT));
      instruction.guard.negate = below(2) != 0;
    }
    return instruction;
  }

  // The table does not say which combinations of modifiers exist.
  static bool is_meaningful(const Instruction& instruction) {
    const Modifiers modifiers = instruction.modifiers;
    switch (instruction.opcode) {
      case Opcode::f2f_64:
        return (modifiers.get<ToFloat>() == ToFloat::f64) != (modifiers.get<FromFloat>() == FromFloat::f64) &&
               (modifiers.get<ToFloat>() != ToFloat::f64 || modifiers.get<Round>() == Round::rn);
      default: return true;
    }
  }

  Operand operand(const Slot& slot, Modifiers modifiers) {
    Operand operand = Operand::of(slot.kind, value(slot, slot.size(modifiers)), slot.size(modifiers));
    operand.negate = slot.negate.width != 0 && below(2) != 0;
    operand.absolute = slot.absolute.width != 0 && below(2) != 0;
    if (slot.select.width != 0 && below(2) != 0) {
      operand.select = slot.style == Style::half ? Select::high : static_cast<Select>(2 + below(2));
    }
    return operand;
  }

  uint32_t value(const Slot& slot, unsigned size) {
    const unsigned alignment = size == 1 ? 1 : size == 2 ? 2 : 8;
    switch (slot.kind) {
      case Kind::gpr: return below((kRZ - size) / alignment) * alignment;
      case Kind::ugpr: return below((kURZ - size) / alignment) * alignment;
      case Kind::barrier: return below(kBarriers);
      case Kind::constant: return below(0x1000) * 8;
      case Kind::immediate: return immediate(slot);
      default: return below(kPT);
    }
  }

  uint32_t immediate(const Slot& slot) {
    switch (slot.style) {
      case Style::f32: return 0x3fc00000;
      case Style::f64: return 0xc0040000;
      case Style::pair: return 0x3e00c100;
      case Style::special: return static_cast<uint32_t>(SpecialRegister::clocklo);
      case Style::target: return (below(2) != 0 ? below(1 << 20) : -below(64)) * kInstructionBytes;
      default: break;
    }
    const unsigned width = std::min(slot.low.width + slot.high.width, 31);
    const uint32_t value = below(uint64_t{1} << width) | 3;
    return slot.is_signed ? static_cast<uint32_t>(sign_extend(value, width)) : value;
  }

  std::mt19937_64 random_{1};
};

}  // namespace tessera::sm90
