// How far each live value of one file is from its next use, across blocks.
#pragma once

#include <span>
#include <vector>

#include "compiler/backend/liveness.h"

namespace tessera::backend {

struct NextUse {
  Value value;
  uint32_t distance;
};

class NextUses {
 public:
  static constexpr uint32_t kNever = UINT32_MAX;
  // Leaving a loop counts as this many instructions, so any use inside it is nearer.
  static constexpr uint32_t kLoopExit = 1 << 20;

  NextUses(const Function& function, const Liveness& liveness, File file);

  // The block's live-in values and its parameters, from its start.
  std::span<const NextUse> at_entry(const Block& block) const { return entries_[block.index]; }

  // Prepares a walk through the block. `next` then gives positions in it, or beyond its end.
  void enter(const Block& block);
  // Moves past an instruction. The walk must visit each in turn.
  void pass(const Instruction& instruction);
  uint32_t next(Value value) const { return next_[value.index()]; }

 private:
  void start_at_exit(const Block& block);
  void set(Value value, uint32_t position);

  File file_;
  std::vector<std::vector<NextUse>> entries_;
  std::vector<uint32_t> next_;
  std::vector<Value> touched_;
  std::vector<NextUse> undo_;  // What the backward scan overwrote, which the forward walk restores.
};

}  // namespace tessera::backend
