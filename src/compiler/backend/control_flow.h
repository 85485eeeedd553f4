// Dominators and loops of machine IR.
#pragma once

#include "compiler/backend/machine.h"

namespace tessera::backend {

// Drops unreachable blocks, numbers the rest, and fills in their dominators and loops.
void analyze_control_flow(Function& function);

Block* common_dominator(Block* a, Block* b);

inline bool is_loop_header(const Block& block) { return block.loop == &block; }

// A null loop is the whole function.
inline bool loop_contains(const Block* loop, const Block& block) {
  return !loop || (loop->index <= block.index && block.index < loop->loop_end);
}

}  // namespace tessera::backend
