// Encodes and decodes instructions by the table.
#include <algorithm>
#include <cassert>

#include "compiler/sm90/table.h"

namespace tessera::sm90 {
namespace {

constexpr Field kGuard{12, 3}, kGuardNegate{15, 1};
constexpr Field kStall{105, 4}, kStay{109, 1}, kWriteScoreboard{110, 3}, kReadScoreboard{113, 3};
constexpr Field kWait{116, 6}, kReuse{122, 4};

void put(Word& word, Field field, uint64_t value) {
  (field.position < 64 ? word.low : word.high) |= (value & low_mask(field.width)) << field.position % 64;
}

uint64_t get(Word word, Field field) {
  return (field.position < 64 ? word.low : word.high) >> field.position % 64 & low_mask(field.width);
}

// Only a branch's distance crosses the middle of the word.
void put_across(Word& word, Field field, uint64_t value) {
  put(word, field, value);
  if (field.position < 64 && field.position + field.width > 64) {
    put(word, {64, static_cast<uint8_t>(field.position + field.width - 64)}, value >> (64 - field.position));
  }
}

void put_operand(Word& word, const Slot& slot, const Operand& operand) {
  int64_t value = slot.is_signed ? int64_t{static_cast<int32_t>(operand.value)} : int64_t{operand.value};
  value = (slot.is_inverted ? ~value : value) >> slot.shift;
  put(word, slot.low, value);
  put_across(word, slot.high, value >> slot.low.width);
  put(word, slot.negate, operand.negate);
  put(word, slot.absolute, operand.absolute);
  put(word, slot.select, static_cast<unsigned>(operand.select));
}

Operand get_operand(Word word, const Slot& slot, Modifiers modifiers) {
  uint64_t value = get(word, slot.low) | get(word, slot.high) << slot.low.width;
  if (slot.is_inverted) value ^= low_mask(slot.low.width);
  if (slot.is_signed) value = sign_extend(value, std::min(32, slot.low.width + slot.high.width));
  return {.kind = slot.kind,
          .size = static_cast<uint8_t>(slot.size(modifiers)),
          .negate = get(word, slot.negate) != 0,
          .absolute = get(word, slot.absolute) != 0,
          .select = static_cast<Select>(get(word, slot.select)),
          .value = static_cast<uint32_t>(value << slot.shift)};
}

std::optional<Instruction> decode_form(Word word, Opcode opcode, const Form& form) {
  Instruction instruction{.opcode = opcode};
  for (const ModifierInfo& modifier : info(opcode).modifiers) {
    const auto value = static_cast<unsigned>(get(word, modifier.field));
    if (std::ranges::find(modifier.choices, value, &Choice::value) == modifier.choices.end()) return {};
    instruction.modifiers = instruction.modifiers | Modifiers(modifier.field, value);
  }
  for (size_t i = 0; i < form.slots.size(); ++i) {
    instruction.operands[i] = get_operand(word, form.slots[i], instruction.modifiers);
  }
  auto byte = [&](Field field) { return static_cast<uint8_t>(get(word, field)); };
  instruction.guard.value = byte(kGuard);
  instruction.guard.negate = byte(kGuardNegate) != 0;
  if (info(opcode).is_uniform && instruction.is_guarded()) instruction.guard.kind = Kind::upredicate;
  instruction.control = {byte(kStall),          byte(kStay) == 0, byte(kWriteScoreboard),
                         byte(kReadScoreboard), byte(kWait),      byte(kReuse)};
  return instruction;
}

}  // namespace

bool Slot::accepts(const Operand& operand) const {
  if (operand.kind != kind || (operand.negate && negate.width == 0) ||
      (operand.absolute && absolute.width == 0) || (operand.select != Select::both && select.width == 0)) {
    return false;
  }
  if (style == Style::address) return operand.size == *sizes;
  const unsigned width = low.width + high.width + shift;
  if (kind != Kind::immediate || width >= 32) return true;
  return is_signed ? sign_extend(operand.value, width) == static_cast<int32_t>(operand.value)
                   : operand.value <= low_mask(width);
}

const Form* OpcodeInfo::find_form(std::span<const Operand> operands) const {
  for (const Form& form : forms) {
    size_t i = 0;
    while (i < form.slots.size() && form.slots[i].accepts(operands[i])) ++i;
    if (i == form.slots.size()) return &form;
  }
  return nullptr;
}

std::span<const Operand> Instruction::results() const { return {operands.data(), info(opcode).result_count}; }

std::span<const Operand> Instruction::sources() const {
  return std::span(operands.data(), info(opcode).operand_count()).subspan(info(opcode).result_count);
}

Word encode(const Instruction& instruction) {
  const Form* form = info(instruction.opcode).find_form(instruction.operands);
  assert(form != nullptr);
  Word word = form->fixed;
  word.low |= instruction.modifiers.raw() << Modifiers::kFirstBit;
  word.high |= instruction.modifiers.raw() >> (64 - Modifiers::kFirstBit);
  for (size_t i = 0; i < form->slots.size(); ++i) put_operand(word, form->slots[i], instruction.operands[i]);
  put(word, kGuard, instruction.guard.value);
  put(word, kGuardNegate, instruction.guard.negate);

  const Control& control = instruction.control;
  put(word, kStall, control.stall);
  put(word, kStay, !control.yield);
  put(word, kWriteScoreboard, control.write_scoreboard);
  put(word, kReadScoreboard, control.read_scoreboard);
  put(word, kWait, control.wait);
  put(word, kReuse, control.reuse);
  return word;
}

std::optional<Instruction> decode(Word word) {
  for (unsigned index = 0; index < kOpcodeCount; ++index) {
    const auto opcode = static_cast<Opcode>(index);
    const std::span<const Form> forms = info(opcode).forms;
    if (((forms[0].fixed.low ^ word.low) & low_mask(9)) != 0) continue;
    for (const Form& form : forms) {
      if (Word{word.low & ~form.variable.low, word.high & ~form.variable.high} != form.fixed) continue;
      if (auto instruction = decode_form(word, opcode, form)) return instruction;
    }
  }
  return {};
}

}  // namespace tessera::sm90
