// Analyses the control-flow graph, and lays it out once registers are allocated.
#include "compiler/backend/control_flow.h"

#include <algorithm>

#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

void number_blocks(Function& function) {
  uint32_t index = 0;
  for (Block* block : function.blocks) block->index = index++;
}

// Also rebuilds the lists of predecessors, in the order of the blocks.
void remove_unreachable_blocks(Function& function) {
  std::vector<bool> reached(function.blocks.size());
  std::vector<Block*> pending{function.blocks[0]};
  reached[0] = true;
  while (!pending.empty()) {
    Block* block = pending.back();
    pending.pop_back();
    for (Block* successor : block->successors) {
      if (!reached[successor->index]) pending.push_back(successor);
      reached[successor->index] = true;
    }
  }
  std::erase_if(function.blocks, [&](Block* block) { return !reached[block->index]; });
  number_blocks(function);
  for (Block* block : function.blocks) block->predecessors.clear();
  for (Block* block : function.blocks) {
    for (Block* successor : block->successors) successor->predecessors.push_back(block);
  }
}

void find_loops(Function& function) {
  // Backwards, so that a loop can grow to cover an inner one that ends after its own last back edge.
  for (size_t i = function.blocks.size(); i-- > 0;) {
    Block* block = function.blocks[i];
    block->loop_end = 0;
    if (block->predecessors.empty() || block->predecessors.back()->index < i) continue;
    block->loop_end = block->predecessors.back()->index + 1;
    for (size_t j = i + 1; j < block->loop_end; ++j) {
      block->loop_end = std::max(block->loop_end, function.blocks[j]->loop_end);
    }
  }
  Block* loop = nullptr;
  for (Block* block : function.blocks) {
    while (!loop_contains(loop, *block)) loop = loop->outer_loop;
    block->loop_depth = loop ? loop->loop_depth : 0;
    if (block->loop_end != 0) {
      block->outer_loop = loop;
      ++block->loop_depth;
      loop = block;
    }
    block->loop = loop;
  }
}

bool only_jumps(const Block& block) { return block.instructions.front()->opcode == kJump; }

// A back edge to a header that only tests can do the test itself, which saves a jump in each iteration.
void test_at_bottom(Function& function, Block& latch) {
  if (latch.terminator().opcode != kJump) return;
  const Block& header = *latch.successors[0];
  if (header.index > latch.index || header.instructions.size() != 1 || header.successors.size() != 2) return;
  latch.instructions.back() = function.clone(header.terminator());
  latch.successors = header.successors;
}

}  // namespace

Block* common_dominator(Block* a, Block* b) {
  if (!a) return b;
  while (a != b) {
    if (a->index < b->index) std::swap(a, b);
    a = a->dominator;
  }
  return a;
}

void analyze_control_flow(Function& function) {
  remove_unreachable_blocks(function);
  for (Block* block : function.blocks) {
    block->dominator = nullptr;
    for (Block* predecessor : block->predecessors) {
      if (predecessor->index < block->index)
        block->dominator = common_dominator(block->dominator, predecessor);
    }
  }
  find_loops(function);
}

void lay_out_blocks(Function& function) {
  // Backwards, so a forward jump's target is resolved already. One step suffices for a back edge, and
  // cannot spin in an empty infinite loop.
  for (size_t i = function.blocks.size(); i-- > 0;) {
    for (Block*& successor : function.blocks[i]->successors) {
      if (only_jumps(*successor)) successor = successor->successors[0];
    }
  }
  for (Block* block : function.blocks) test_at_bottom(function, *block);
  remove_unreachable_blocks(function);
  std::stable_partition(function.blocks.begin() + 1, function.blocks.end(),
                        [](const Block* block) { return !block->cold; });
  number_blocks(function);
}

}  // namespace tessera::backend
