// Global next-use distances, after Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form
// Programs".
#include "compiler/backend/next_use.h"

#include <algorithm>

#include "compiler/backend/control_flow.h"

namespace tessera::backend {
namespace {

// A use that only a cold block leads to should lose to one on the usual path.
constexpr uint32_t kColdEdge = 1 << 10;
constexpr uint32_t kFarthest = 1U << 30;

uint32_t edge_length(const Block& from, const Block& to) {
  uint32_t length = to.cold && !from.cold ? kColdEdge : 0;
  return loop_contains(from.loop, to) ? length : length + NextUses::kLoopExit;
}

}  // namespace

NextUses::NextUses(const Function& function, const Liveness& liveness, File file)
    : file_(file), entries_(function.blocks.size()), next_(function.value_count(), kNever) {
  uint32_t depth = 0;
  for (const Block* block : function.blocks) {
    depth = std::max(depth, block->loop_depth);
    for (std::span<const Value> values :
         {liveness.live_in(*block), std::span<const Value>(block->parameters)}) {
      for (Value value : values) {
        if (value.file() == file) entries_[block->index].push_back({value, kFarthest});
      }
    }
  }
  // Each pass carries distances around one more back edge. Beyond two they no longer change any choice much.
  for (uint32_t pass = 0; pass <= std::min(depth, 2U); ++pass) {
    for (size_t i = function.blocks.size(); i-- > 0;) {
      enter(*function.blocks[i]);
      for (NextUse& entry : entries_[i]) entry.distance = std::min(next(entry.value), kFarthest);
    }
  }
}

void NextUses::set(Value value, uint32_t position) {
  if (next(value) == kNever) touched_.push_back(value);
  next_[value.index()] = position;
}

void NextUses::start_at_exit(const Block& block) {
  for (Value value : touched_) next_[value.index()] = kNever;
  touched_.clear();
  auto end = static_cast<uint32_t>(block.instructions.size());
  auto lower = [&](Value value, uint32_t position) { set(value, std::min(next(value), position)); };
  for (const Block* successor : block.successors) {
    uint32_t start = end + edge_length(block, *successor);
    std::span<const NextUse> entries = at_entry(*successor);
    // The parameters come last, and pass their distances on to the arguments.
    for (size_t i = block.arguments.size(); i-- > 0;) {
      if (block.arguments[i].file() != file_) continue;
      lower(block.arguments[i], start + entries.back().distance);
      entries = entries.first(entries.size() - 1);
    }
    for (NextUse entry : entries) lower(entry.value, start + entry.distance);
  }
}

void NextUses::enter(const Block& block) {
  start_at_exit(block);
  undo_.clear();
  for (auto i = static_cast<uint32_t>(block.instructions.size()); i-- > 0;) {
    for_each_value(block.instructions[i]->sources(), [&](Value value) {
      if (value.file() != file_) return;
      undo_.push_back({value, next(value)});
      set(value, i);
    });
  }
}

void NextUses::pass(const Instruction& instruction) {
  for_each_value(instruction.sources(), [&](Value value) {
    if (value.file() != file_) return;
    next_[undo_.back().value.index()] = undo_.back().distance;
    undo_.pop_back();
  });
}

}  // namespace tessera::backend
