// SM90 in the shared machine IR: its register files, and how its operands and opcodes are kept there.
//
// A machine instruction's first results and sources are those of its row in the table. Any more only tell
// the allocator what else it keeps alive or overwrites.
#pragma once

#include <vector>

#include "compiler/backend/machine.h"
#include "compiler/sm90/program.h"

namespace tessera::sm90 {

enum : backend::File { kUpredicates, kUgprs, kPredicates, kGprs, kSpillSlots, kFileCount };

// Holds the bottom of each thread's local memory: variables come first, then spills.
inline constexpr unsigned kStackPointer = 62;
// Four uniform registers for a warpgroup's descriptors, where a branch that all lanes take is not known to be
// one.
inline constexpr unsigned kScratchDescriptors = 56;
// Takes the result of a REDUX in divergent code, where no allocated uniform register may be written.
inline constexpr unsigned kScratchUgpr = 61;
// The hardware takes this many of a thread's registers for itself.
inline constexpr unsigned kReservedGprs = 2;

enum : backend::Resources { kGlobalMemory = 1, kSharedMemory = 2, kLocalMemory = 4, kOrder = 8 };

using Source = backend::Operand;

// In Source::modifiers.
inline constexpr uint16_t kNegate = 1, kAbsolute = 2, kSelectShift = 2, kSelectMask = 3 << kSelectShift;

inline Source negated(Source source) {
  source.modifiers ^= kNegate;
  return source;
}
inline Source immediate(uint32_t value) { return Source::immediate(value); }
inline Source immediate(SpecialRegister special) { return immediate(static_cast<uint32_t>(special)); }
inline Source zeros(size_t width) {
  Source source = immediate(0);
  source.width = static_cast<uint8_t>(width);
  return source;
}
// The allocator would copy a tuple that an instruction reads twice, so the second read only refers to the
// first.
inline Source same_as(unsigned source, uint16_t modifiers) {
  Source reference;
  reference.bits = source;
  reference.modifiers = modifiers;
  return reference;
}
inline Source truth(bool value) { return Source::physical(kPredicates, kPT, value ? 0 : kNegate); }
inline bool is_immediate(const Source& source) { return source.kind == Source::Kind::immediate; }
inline bool is_constant(const Source& source) { return source.kind == Source::Kind::constant; }
inline bool is_zero(const Source& source) { return is_immediate(source) && source.bits == 0; }
inline bool is_truth(const Source& source, bool value) {
  return source.kind == Source::Kind::physical && ((source.modifiers & kNegate) == 0) == value;
}

constexpr backend::Opcode machine_opcode(Opcode opcode) {
  return backend::kFirstTargetOpcode + static_cast<backend::Opcode>(opcode);
}
inline Opcode opcode_of(const backend::Instruction& instruction) {
  return static_cast<Opcode>(instruction.opcode - backend::kFirstTargetOpcode);
}
const backend::Isa& machine_isa();

Kind kind_of(backend::File file);
backend::File file_of(Kind kind);
// Before allocation the register's number means nothing.
Operand physical(const Source& source);

// Flattens an allocated function. `variables` is the size of the local memory that selection has used. A NOP
// only ordered other instructions, and is dropped.
Program flatten(const backend::Function& function, uint32_t variables, uint32_t stack_size);

}  // namespace tessera::sm90
