// Prints machine IR without knowing the target's modifiers.
#include <cstdio>

#include "compiler/backend/passes.h"
#include "util/text.h"

namespace tessera::backend {
namespace {

std::string value_text(const Isa& isa, Value value) {
  return value ? concat('%', isa.files[value.file()].name, value.index()) : "undefined";
}

std::string list_text(const Isa& isa, std::span<const Value> values) {
  std::string text;
  for (Value value : values) text += concat(text.empty() ? "" : " ", value_text(isa, value));
  return concat('(', text, ')');
}

std::string modifier_text(uint64_t modifiers) {
  if (modifiers == 0) return "";
  char text[24];
  std::snprintf(text, sizeof text, ".%llx", static_cast<unsigned long long>(modifiers));
  return text;
}

std::string operand_text(const Isa& isa, const Operand& operand, bool allocated) {
  std::string text = operand.guard ? "@" : "";
  switch (operand.kind) {
    case Operand::Kind::none: return "_";
    case Operand::Kind::immediate: text += concat(operand.bits); break;
    case Operand::Kind::constant: text += concat("c[", operand.bits, ']'); break;
    case Operand::Kind::physical: text += concat(isa.files[operand.file()].name, operand.reg); break;
    case Operand::Kind::value:
      text += operand.width > 1 ? list_text(isa, operand.values()) : value_text(isa, operand.value);
      if (allocated || operand.fixed) text += concat(':', isa.files[operand.file()].name, operand.reg);
      break;
  }
  if (operand.tied != Operand::kUntied) text += concat('=', int{operand.tied});
  if (operand.early_clobber) text += '&';
  return text + modifier_text(operand.modifiers);
}

std::string operands_text(const Isa& isa, std::span<const Operand> operands, bool allocated) {
  std::string text;
  for (const Operand& operand : operands) {
    text += concat(text.empty() ? " " : ", ", operand_text(isa, operand, allocated));
  }
  return text;
}

}  // namespace

std::string to_string(const Function& function, bool allocated) {
  const Isa& isa = function.isa;
  std::string text;
  for (const Block* block : function.blocks) {
    text += concat('b', block->index, list_text(isa, block->parameters), block->cold ? " cold" : "",
                   block->divergent ? " divergent" : "", ':');
    for (const Instruction* instruction : block->instructions) {
      text += concat("\n ", operands_text(isa, instruction->results(), allocated),
                     instruction->result_count ? " = " : " ", isa.info(instruction->opcode).name,
                     modifier_text(instruction->modifiers),
                     operands_text(isa, instruction->sources(), allocated));
    }
    for (const Block* successor : block->successors) text += concat(" b", successor->index);
    text += concat(block->arguments.empty() ? "" : list_text(isa, block->arguments), '\n');
  }
  return text;
}

}  // namespace tessera::backend
