// Estimates how far each live value of one file is from its next use.
//
// Distances run along the order of the blocks and around the loops, so each takes constant time where
// dataflow would take time for every live value in every block.
#pragma once

#include <vector>

#include "compiler/backend/liveness.h"

namespace tessera::backend {

class NextUses {
 public:
  // Leaving a loop counts as this many instructions, so any use inside it is nearer.
  static constexpr uint32_t kLoopExit = 1 << 20;

  NextUses(const Function& function, File file);

  // Blocks must be entered in order, and positions in them may only grow.
  void enter(const Block& block) { block_ = &block; }
  // Zero only if the instruction at that position reads the value.
  uint32_t distance(Value value, uint32_t position);

 private:
  // The places that read each value, ascending.
  struct Uses {
    struct Range {
      uint32_t first = 0;
      uint32_t next = 0;  // The walk has passed those before it.
      uint32_t end = 0;
    };
    std::vector<uint32_t> places;
    std::vector<Range> ranges;
  };

  std::vector<uint32_t> block_starts_;
  std::vector<uint32_t> definitions_;  // By value: the block.
  Uses all_;
  Uses hot_;  // Outside cold blocks, the uses in them do not count.
  const Block* block_ = nullptr;
};

}  // namespace tessera::backend
