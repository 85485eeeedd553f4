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

// Instructions in the construct's regions, leaving out those that cost nothing.
unsigned size_of(const ir::Instr* construct);

}  // namespace tessera::opt
