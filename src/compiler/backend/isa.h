// What the shared back end knows of an instruction set: its register files and its opcodes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tessera::backend {

struct Instruction;

// An index into Isa::files.
using File = uint8_t;
inline constexpr File kMaxFiles = 8;
inline constexpr File kNoFile = 0xff;
inline constexpr unsigned kMaxRegisters = 256;

// Spill slots are a file like any other, without a limit. So a spill or a reload is a copy between files,
// and a file may spill to another register file, as predicates do to general registers.
struct RegisterFile {
  std::string_view name;
  uint16_t count = 0;     // Registers 0 to count - 1, lowest preferred. Zero for a file of spill slots.
  uint64_t reserved = 0;  // A bit for each of the first 64 that the allocator must leave alone.
  // A tuple is aligned to its width rounded up to a power of two, but to no more than this.
  uint8_t max_alignment = 1;
  File spills_to = kNoFile;  // A later file. Each file of slots serves one register file.
  // One register serves the whole warp, whose parts may run the sides of a divergent branch in any order.
  // So selection defines such values only in blocks that are not divergent, after the instruction that
  // reconverges (a kFence), and never as parameters of a divergent block or of one that such a block jumps
  // to. Anywhere may read them. In return the allocator writes these registers in no divergent block.
  bool per_warp = false;

  bool is_memory() const { return count == 0; }
};

// A bit for each kind of state outside registers, as the target divides it: global memory, shared memory.
// Two instructions keep their order if one writes what the other reads or writes.
using Resources = uint8_t;

using Opcode = uint16_t;
// Result = source, across files too. After allocation it may be within a register file, or between a file
// and the one that it spills to, in either direction; and between any two that selection copied between.
inline constexpr Opcode kCopy = 0;
// Exchanges its two results, which are registers of one file. Only the allocator makes it.
inline constexpr Opcode kSwap = 1;
inline constexpr Opcode kJump = 2;
inline constexpr Opcode kFirstTargetOpcode = 3;

enum OpcodeFlag : uint16_t {
  // Stays even when nothing reads its results. Writing a resource implies it.
  kSideEffect = 1 << 0,
  // Stays, and the scheduler moves nothing across it.
  kFence = 1 << 1,
  // When it has one result and reads no value, it is repeated in place of a spill and a reload.
  kRematerializable = 1 << 2,
  kEarlyClobber = 1 << 3,  // Every result.
  // A two-address form in which any source can be the one overwritten (add, the three FMA forms). Nothing is
  // tied: the result prefers the register of a dying source, and the encoder picks the form, or copies first.
  kCommutable = 1 << 4,
};

struct FixedOperand {
  uint8_t operand;  // Results count first, then sources.
  uint8_t reg;
};

// Each ISA table generates one for each of its opcodes.
struct OpcodeInfo {
  std::string_view name;
  uint16_t flags = 0;
  int8_t tied_source = -1;  // The source that result 0 overwrites.
  Resources reads = 0;
  Resources writes = 0;
  uint16_t latency = 1;  // Cycles until a result can be read; a typical figure where it varies.
  uint8_t unit = 0;      // Below kMaxUnits: the pipe that runs it,
  uint8_t issue = 1;     // and the cycles until that takes another instruction.
  std::span<const FixedOperand> fixed;
};
inline constexpr unsigned kMaxUnits = 16;

// Besides its own opcodes, a target encodes or expands the kCopy, kSwap and kJump that allocation leaves.
struct Isa {
  const OpcodeInfo& info(Opcode opcode) const;

  std::span<const RegisterFile> files;
  std::span<const OpcodeInfo> opcodes;  // From kFirstTargetOpcode on.
  // Whether this source could be read straight from a spill slot, given the instruction's other operands.
  // If so it may become a value of the slot file. Null where none can.
  bool (*can_read_slot)(const Isa& isa, const Instruction& instruction, unsigned source) = nullptr;
};

}  // namespace tessera::backend
