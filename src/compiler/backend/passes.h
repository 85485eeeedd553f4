// The shared passes over machine IR, in the order that a target runs them.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "compiler/backend/machine.h"

namespace tessera::backend {

using PerFile = std::array<uint32_t, kMaxFiles>;

// Every allocatable register of each file. Lower an entry for an occupancy target, or to force spills.
// A limit bounds the registers' numbers, so reserved ones below it count against it.
PerFile all_registers(const Isa& isa);

// Removes the instructions and block parameters that nothing needs.
void remove_dead_code(Function& function);

// Keeps each block's order, except where another needs fewer spills.
void schedule(Function& function, const PerFile& limits);

// For an in-order core: moves instructions up to fill stalls, as far as the limits allow.
void hide_latency(Function& function, const PerFile& limits);

// The most registers that each file needs at once, were nothing spilled.
PerFile register_demand(const Function& function);

struct Allocation {
  // A file that could not be brought within its limit, which leaves the function unusable: one that spills
  // nowhere, or of which pinned values or a single instruction or divergent region need too much.
  File exhausted = kNoFile;
  PerFile used{};  // One past the highest register or slot.
  uint32_t spills = 0;
  uint32_t reloads = 0;
  uint32_t copies = 0;  // Copies and swaps within a file.
};

// Spills, gives every value operand its `reg`, and turns block arguments into copies. With `check`, an
// independent checker proves the result and throws CompileError if it is wrong.
Allocation allocate_registers(Function& function, const PerFile& limits, bool check);

// After allocation: bypasses blocks that only jump and moves cold blocks last. Edges may be critical
// afterwards. The target omits a jump to the next block, and inverts a branch whose taken side is next.
void lay_out_blocks(Function& function);

// For debugging at any stage. Each target prints its own assembly.
std::string to_string(const Function& function, bool allocated = false);

}  // namespace tessera::backend
