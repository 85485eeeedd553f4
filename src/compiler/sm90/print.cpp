// Prints instructions in nvdisasm's syntax.
#include <algorithm>
#include <bit>
#include <cstdio>

#include "compiler/sm90/table.h"
#include "util/float_formats.h"
#include "util/text.h"

namespace tessera::sm90 {
namespace {

template <class... Values>
std::string formatted(const char* format, Values... values) {
  char text[64];
  std::snprintf(text, sizeof text, format, values...);
  return text;
}

std::string hex(uint32_t value) { return formatted("0x%x", value); }

std::string immediate_text(const Slot& slot, uint32_t value, uint32_t address) {
  switch (slot.style) {
    case Style::f32: return formatted("%.9g", std::bit_cast<float>(value));
    case Style::f64: return formatted("%.17g", std::bit_cast<double>(uint64_t{value} << 32));
    case Style::pair:
      return formatted("%.5g, %.5g", decode_float(kFloat16, value >> 16),
                       decode_float(kFloat16, value & 0xffff));
    case Style::special: return std::string(name(static_cast<SpecialRegister>(value)));
    case Style::target: return hex(address + kInstructionBytes + value);
    default: return slot.is_signed && static_cast<int32_t>(value) < 0 ? "-" + hex(-value) : hex(value);
  }
}

std::string place_text(const Operand& operand) {
  const bool real = operand.is_allocated();
  switch (operand.kind) {
    case Kind::gpr: return real ? concat("R", operand.value) : "RZ";
    case Kind::ugpr: return real ? concat("UR", operand.value) : "URZ";
    case Kind::predicate: return real ? concat("P", operand.value) : "PT";
    case Kind::upredicate: return real ? concat("UP", operand.value) : "UPT";
    case Kind::barrier: return concat("B", operand.value);
    default: return concat("c[", hex(operand.value >> 16), "][", hex(operand.value & 0xffff), "]");
  }
}

std::string operand_text(const Slot& slot, const Operand& operand, uint32_t address) {
  if (operand.kind == Kind::immediate) return immediate_text(slot, operand.value, address);
  std::string text = place_text(operand);
  if (operand.absolute) text = "|" + text + "|";
  if (operand.negate) {
    const bool is_predicate = operand.kind == Kind::predicate || operand.kind == Kind::upredicate;
    text.insert(0, is_predicate ? "!" : slot.style == Style::inverted ? "~" : "-");
  }
  if (slot.style == Style::address) text += operand.size == 2 ? ".64" : ".U32";
  constexpr const char* kSelects[] = {"", ".H1", ".H0_H0", ".H1_H1"};
  return text + kSelects[static_cast<unsigned>(operand.select)];
}

bool adds_nothing(const Operand& operand) {
  return operand.kind == Kind::immediate ? operand.value == 0 : !operand.is_allocated();
}

std::string control_text(const Control& control) {
  auto scoreboard = [](uint8_t index) { return index == Control::kNoScoreboard ? '-' : char('0' + index); };
  std::string waits;
  for (unsigned i = 0; i < kScoreboards; ++i) waits += control.wait >> i & 1 ? char('0' + i) : '-';
  return formatted("%s r%c w%c %c%-2u", waits.c_str(), scoreboard(control.read_scoreboard),
                   scoreboard(control.write_scoreboard), control.yield ? 'Y' : ' ', control.stall);
}

}  // namespace

std::string to_string(const Instruction& instruction, uint32_t address) {
  const OpcodeInfo& opcode = info(instruction.opcode);
  const Form* form = opcode.find_form(instruction.operands);
  if (form == nullptr) return concat(opcode.name, " with operands that fit no form");

  std::string text;
  if (instruction.is_guarded()) {
    text = concat(instruction.guard.negate ? "@!" : "@", place_text(instruction.guard), " ");
  }
  for (size_t i = 0; i < opcode.syntax.size(); ++i) {
    if (opcode.syntax[i] == '%') {
      const ModifierInfo& modifier = opcode.modifiers[opcode.syntax[++i] - '0'];
      auto choice =
          std::ranges::find(modifier.choices, instruction.modifiers.get(modifier.field), &Choice::value);
      text += choice == modifier.choices.end() ? ".INVALID" : choice->text;
    } else if (opcode.syntax[i] == '$') {
      const unsigned index = opcode.syntax[++i] - '0';
      if (text.back() == '+' && adds_nothing(instruction.operands[index])) {
        text.pop_back();
      } else {
        text += operand_text(form->slots[index], instruction.operands[index], address);
      }
    } else {
      text += opcode.syntax[i];
    }
  }
  return text;
}

std::string disassemble(std::span<const Word> code) {
  std::string text;
  uint32_t address = 0;
  for (const Word word : code) {
    const std::optional<Instruction> instruction = decode(word);
    text += formatted("%04x  ", address);
    if (instruction) {
      text += concat(control_text(instruction->control), "  ", to_string(*instruction, address));
      if (instruction->control.reuse != 0) text += concat("  // reuse ", hex(instruction->control.reuse));
    } else {
      text += "unknown";
    }
    text += '\n';
    address += kInstructionBytes;
  }
  return text;
}

}  // namespace tessera::sm90
