// How x86 code is written in the shared machine IR.
//
// An instruction's first sources are the operands of its table entry, in order; a first operand that is only
// written is the result instead. Further sources are told apart by their Role. Some opcodes are sequences:
//
//   enter    results: the parameters of CpuEntry but `scratch`, which lives in kFrameRegister
//   zero     result: a cleared register of any file
//   fence    orders the accesses around it, for which x86 needs no instruction
//   gather   results: the data, then a temporary; sources: base (or none), then 32-bit offsets, or two
//            registers of 64-bit addresses
//   scatter  result: a temporary; sources: base and places likewise, then the data
//   gather_words, scatter_words
//            of up to 4 bytes. Results: the data if any, then temporary vectors and a temporary mask;
//            sources: base, offsets, the data if any, and a Role::mask if any. A gather of less than 4 bytes
//            leaves garbage above them.
//
// These two, and a gather from a base, may have a Role::limit, and must have one to use a Window.
// A gather moves Form::element bytes for each lane. Each 16 bytes of the data registers hold the four lanes
// that belong there, the first register holding the first of them. Less than 4 bytes are padded with zeros.
#pragma once

#include <bit>
#include <cstdint>

#include "compiler/backend/machine.h"
#include "compiler/x86/instruction.h"

namespace tessera::x86 {

using backend::Operand;
using backend::Value;

enum : backend::File { kGeneral, kVector, kMask, kGeneralSlots, kVectorSlots, kMaskSlots };

// The allocator never sees these. The workgroup's memory lies above kFrameRegister, and the frame below.
inline constexpr Register kFrameRegister = kRbp;
inline constexpr Register kTemporary = kR11;

// The fixed part of the frame, as displacements from kFrameRegister. Spill slots lie below it.
namespace frame {
inline constexpr int32_t kBase = -8, kLimit = -16, kLanes = -24;  // Arguments of a partial access.
inline constexpr int32_t kBounce = -128;    // 64 bytes that stand in for memory that must not be touched.
inline constexpr int32_t kPlaces = -256;    // The offsets or addresses of a gather or scatter.
inline constexpr int32_t kGathered = -512;  // The data of one that a subroutine makes.
inline constexpr int32_t kSlots = kGathered;
}  // namespace frame

inline constexpr backend::Resources kMemory = 1;

// In Operand::modifiers.
enum class Role : uint16_t {
  operand,
  base,      // Stands in its table position for a memory operand, as a constant or a spill slot can too.
  index,     // Times Form::scale.
  limit,     // Guards the access: only elements below base + limit are touched, and the others read 0.
  offset,    // Of a guarded access: how much of the displacement belongs to the 32-bit offset, not the base.
  lanes,     // Guards the access: a bit for each element to touch, where the instruction takes no mask.
  mask,      // AVX-512's write mask. A gather or a scatter takes AVX2's masks too.
  previous,  // Tied: the lanes that the mask leaves alone.
  if_true,   // Of Consumer::select.
  if_false,
  implicit,  // A fixed register that the encoding does not name.
};

// What a comparison does with the flags, which live only within one instruction.
enum class Consumer : uint8_t { none, branch, set, select };

// What is tried first: for a scatter, that its lanes are a run; for a gather, that they lie within two
// vectors. Each lane's data are there within one word, or else `unaligned`: anywhere with VBMI, 2-aligned
// with AVX2.
enum class Window : uint8_t { none, run, words, unaligned };

// In Instruction::modifiers.
struct Form {
  int32_t displacement = 0;
  uint8_t width = 4;
  uint8_t scale : 4 = 1;
  Condition condition : 4 = Condition::o;
  uint8_t element = 0;  // Bytes that a guard keeps or drops together.
  Consumer consumer : 2 = Consumer::none;
  bool broadcast : 1 = false;
  bool zeroing : 1 = false;
  Window window : 2 = Window::none;
  bool piecewise : 1 = false;  // Of a gather: each byte is kept or dropped by itself.
  bool streams : 1 = false;    // Memory after the access is worth prefetching.
};

extern const backend::OpcodeInfo kMachineOpcodes[kOpcodeCount];
const backend::Isa& machine_isa(bool avx512);

inline backend::Opcode machine_opcode(Opcode opcode) {
  return static_cast<backend::Opcode>(backend::kFirstTargetOpcode + static_cast<unsigned>(opcode));
}
inline bool is_x86(const backend::Instruction& instruction) {
  return instruction.opcode >= backend::kFirstTargetOpcode;
}
inline Opcode opcode_of(const backend::Instruction& instruction) {
  return static_cast<Opcode>(instruction.opcode - backend::kFirstTargetOpcode);
}
inline Form form_of(const backend::Instruction& instruction) {
  return std::bit_cast<Form>(instruction.modifiers);
}
inline void set_form(backend::Instruction& instruction, Form form) {
  instruction.modifiers = std::bit_cast<uint64_t>(form);
}

inline Role role_of(const Operand& operand) { return static_cast<Role>(operand.modifiers); }
inline Operand in_role(Role role, Operand operand) {
  operand.modifiers = static_cast<uint16_t>(role);
  return operand;
}
const Operand* find_source(const backend::Instruction& instruction, Role role);

inline bool is_slot(const Operand& operand) { return operand.is_value() && operand.file() >= kGeneralSlots; }
inline bool is_memory(const Operand& operand) {
  return role_of(operand) == Role::base || operand.kind == Operand::Kind::constant || is_slot(operand);
}

// 1 if the entry's first operand is the instruction's result and not a source, else 0.
inline unsigned first_source_position(const backend::Instruction& instruction) {
  return instruction.result_count && !info(opcode_of(instruction)).has(kReads);
}

// Whether the source could be a memory operand, given the instruction's others.
bool can_read_memory(const backend::Instruction& instruction, unsigned source);

}  // namespace tessera::x86
