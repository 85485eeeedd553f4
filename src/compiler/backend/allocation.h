// The stages of register allocation, in order. See docs/backend.md.
#pragma once

#include <vector>

#include "compiler/backend/liveness.h"
#include "compiler/backend/machine.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {

// Thrown by the stages, and caught by allocate_registers.
struct Exhausted {
  File file;
};

inline constexpr uint16_t kNoRegister = 0xffff;

// Copies sources so that tied and fixed ones die at their instruction and no value has to be in two places
// at once. Undefined values become results of a copy from nothing. Demand is exact from here on.
// The new values stay within their blocks, so the liveness still holds.
void isolate_operands(Function& function, const Liveness& liveness);

// Brings a file's demand down to `capacity`. Afterwards a value may have several definitions, and the
// liveness holds only for files other than this one and the one that it spills to.
void spill(Function& function, const Liveness& liveness, std::span<const PerFile> demands, File file,
           uint32_t capacity);

// Values that should share a register form a web. A plan gives most webs a register for their whole life.
struct Plan {
  uint16_t& register_for(Value value) { return registers[webs[value.index()]]; }

  std::vector<uint32_t> webs;       // By value.
  std::vector<uint16_t> registers;  // By web. Slots and pinned values always have one.
  PerFile slot_counts{};
};
// Also leaves the planned place of each source tuple in its `reg`.
Plan plan_registers(Function& function, const Liveness& liveness, const PerFile& limits);

// Follows the plan where it can, and moves values where it cannot.
void assign_registers(Function& function, const Liveness& liveness, const PerFile& limits, Plan& plan);

// Throws CompileError unless every source finds its value and every constraint holds.
void check_allocation(const Function& function, const PerFile& limits);

Instruction* new_copy(Function& function, const Operand& result, const Operand& source);
bool is_rematerializable(const Instruction& instruction);
unsigned tuple_alignment(const RegisterFile& file, unsigned width);

inline bool is_reserved(const RegisterFile& file, unsigned reg) {
  return reg < 64 && (file.reserved >> reg & 1);
}

}  // namespace tessera::backend
