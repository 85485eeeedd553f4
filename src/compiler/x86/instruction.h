// One x86 instruction on physical registers, and what the ISA table says about it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "compiler/x86/opcodes.h"

namespace tessera::x86 {

enum class Field : uint8_t { reg, vvvv, rm, rr, mem, vsib, opcode, is4, imm8, imm32, imm_wide };

// clang-format off
enum class Class : uint8_t {
  none, general, general8, general16, general32, general64, vector, half, quarter, xmm, ymm, mask
};
// clang-format on

struct OperandInfo {
  Field field;
  Class register_class;
  uint8_t memory_size;

  bool is_immediate() const { return field >= Field::imm8; }
  bool takes_memory() const { return field == Field::rm || needs_memory(); }
  bool needs_memory() const { return field == Field::mem || field == Field::vsib; }
  // In bytes, for an instruction of `width`.
  unsigned size(unsigned width) const;
  unsigned size_in_memory(unsigned width) const { return memory_size ? memory_size : size(width); }
};

struct OpcodeInfo {
  const char* mnemonic;
  const char* evex_mnemonic;
  uint16_t flags;
  uint8_t prefix, map, opcode, digit;
  uint8_t widths;  // the sum of those that it has
  uint8_t broadcast;
  uint8_t latency;
  uint8_t operand_count;
  OperandInfo operand_array[4];

  bool has(OpcodeFlag flag) const { return flags & flag; }
  std::span<const OperandInfo> operands() const { return {operand_array, operand_count}; }
  // The position of the operand that may be in memory; -1 if there is none.
  int memory_operand() const;
};

extern const OpcodeInfo kOpcodeInfo[kOpcodeCount];
inline const OpcodeInfo& info(Opcode opcode) { return kOpcodeInfo[static_cast<size_t>(opcode)]; }

// A register's number within its file.
using Register = uint8_t;
enum : Register {
  kRax,
  kRcx,
  kRdx,
  kRbx,
  kRsp,
  kRbp,
  kRsi,
  kRdi,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15
};
inline constexpr Register kNoRegister = 0xff;
// As a base: the displacement counts from the start of the constant pool.
inline constexpr Register kConstantPool = 0xfe;

enum class Condition : uint8_t { o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g };
inline Condition operator!(Condition condition) {
  return static_cast<Condition>(static_cast<int>(condition) ^ 1);
}

struct Address {
  Register base = kNoRegister;
  int32_t displacement = 0;
  Register index = kNoRegister;
  uint8_t scale = 1;

  Address operator+(int32_t bytes) const { return {base, displacement + bytes, index, scale}; }
};

struct Instruction {
  Opcode opcode;
  uint8_t width;                        // in bytes
  std::array<Register, 4> registers{};  // by operand position
  bool memory = false;                  // whether `address` stands for the operand that may be in memory
  Address address;
  int64_t immediate = 0;
  Condition condition = Condition::o;
  Register mask = 0;  // 0 for none
  bool zeroing = false;
  bool broadcast = false;

  bool needs_evex() const;
  // Bytes that the memory operand covers.
  unsigned memory_size() const;
};

struct Encoding {
  std::array<uint8_t, 15> bytes;
  uint8_t size = 0;
  uint8_t displacement_at = 0;  // of a constant pool address
};

Encoding encode(const Instruction& instruction);

// In Intel syntax.
std::string to_string(const Instruction& instruction);
const char* to_string(Condition condition);

}  // namespace tessera::x86
