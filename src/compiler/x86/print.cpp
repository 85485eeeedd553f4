// Prints an instruction in Intel syntax, spelled as objdump spells it.
#include <bit>
#include <charconv>

#include "compiler/x86/instruction.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::x86 {
namespace {

std::string hexadecimal(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, digits + sizeof digits, value, 16).ptr);
}

std::string general_name(Register number, unsigned size) {
  static constexpr const char* kNames[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
  if (number >= kR8) return concat('r', number, size == 8 ? "" : size == 4 ? "d" : size == 2 ? "w" : "b");
  if (size == 1) return number < kRsp ? concat(kNames[number][0], 'l') : concat(kNames[number], 'l');
  return concat(size == 8 ? "r" : size == 4 ? "e" : "", kNames[number]);
}

std::string register_name(const OperandInfo& operand, Register number, unsigned width) {
  unsigned size = operand.size(width);
  if (operand.register_class == Class::mask) return concat('k', number);
  if (operand.register_class <= Class::general64) return general_name(number, size);
  return concat(size == 64 ? 'z' : size == 32 ? 'y' : 'x', "mm", number);
}

std::string memory_name(const OperandInfo& operand, const Instruction& instruction) {
  static constexpr const char* kSizes[] = {"byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"};
  const Address& address = instruction.address;
  std::string text;
  if (unsigned size = instruction.memory_size())
    text = concat(kSizes[std::countr_zero(size)], instruction.broadcast ? " bcst " : " ptr ");
  text += '[';
  if (address.base != kNoRegister)
    text += address.base == kConstantPool ? "pool" : general_name(address.base, 8);
  if (address.index != kNoRegister) {
    std::string index = operand.field == Field::vsib
                            ? register_name(operand, address.index, instruction.width)
                            : general_name(address.index, 8);
    text += concat(address.base == kNoRegister ? "" : "+", index, '*', address.scale);
  }
  int64_t displacement = address.displacement;
  if (displacement)
    text += displacement < 0 ? "-" + hexadecimal(-displacement) : "+" + hexadecimal(displacement);
  return text + ']';
}

}  // namespace

const char* to_string(Condition condition) {
  static constexpr const char* kNames[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                           "s", "ns", "p", "np", "l", "ge", "le", "g"};
  return kNames[static_cast<size_t>(condition)];
}

std::string to_string(const Instruction& instruction) {
  const OpcodeInfo& entry = info(instruction.opcode);
  std::string text = concat(entry.has(kLocked) ? "lock " : "",
                            instruction.needs_evex() ? entry.evex_mnemonic : entry.mnemonic,
                            entry.has(kConditional) ? to_string(instruction.condition) : "");
  for (unsigned i = 0; i < entry.operand_count; ++i) {
    const OperandInfo& operand = entry.operand_array[i];
    text += i ? ", " : " ";
    if (operand.is_immediate()) {
      text += hexadecimal(instruction.immediate &
                          low_mask(operand.field == Field::imm8 ? 8 : instruction.width * 8));
    } else if (instruction.memory && operand.takes_memory()) {
      text += memory_name(operand, instruction);
    } else {
      text += register_name(operand, instruction.registers[i], instruction.width);
    }
    if (i == 0 && instruction.mask)
      text += concat("{k", instruction.mask, instruction.zeroing ? "}{z}" : "}");
  }
  return text;
}

}  // namespace tessera::x86
