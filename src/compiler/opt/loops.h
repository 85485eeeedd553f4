// The parts of a loop whose control flow has been simplified.
#pragma once

#include <optional>

#include "compiler/ir/ir.h"

namespace tessera::opt {

// An `if` with one arm empty and the other ending in a jump to some other construct.
struct Guard {
  ir::Instr* branch;
  // The value of the condition that takes the jump.
  bool leaves_on;

  ir::Value condition() const { return branch->arg(0); }
  ir::Region& exit() const { return branch->region(leaves_on ? 0 : 1); }
  ir::Instr* jump() const { return exit().last; }
};

std::optional<Guard> as_guard(ir::Instr* instr);

// The loop's `continue`, if it has just one and that ends its region; else null.
ir::Instr* only_continue(const ir::Instr* loop);

// A guard that lets a loop go on while `value < bound`, where the value grows by a constant in each iteration
// and the bound stays the same.
struct Counter {
  ir::Value value;
  ir::Value bound;
  bool is_signed;
  // The value is this parameter plus `offset`.
  ir::Value param;
  uint32_t offset;
  uint32_t step;

  // For a constant bound: how many iterations pass the guard from this first parameter, if nothing wraps.
  std::optional<uint32_t> passes(uint32_t initial) const;
};

// For a guard in the region of a loop that has an only_continue.
std::optional<Counter> as_counter(const Guard& guard);

// Instructions in the construct's regions, leaving out those that cost nothing.
unsigned size_of(const ir::Instr* construct);

}  // namespace tessera::opt
