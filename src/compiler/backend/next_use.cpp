// Lists each value's uses, and measures to the next in the loop nest around a place.
#include "compiler/backend/next_use.h"

#include <algorithm>
#include <utility>

namespace tessera::backend {
namespace {

constexpr uint32_t kFarthest = 1U << 30;

struct Use {
  uint32_t value;
  uint32_t place;
  bool cold;
};

}  // namespace

NextUses::NextUses(const Function& function, File file) : definitions_(function.value_count()) {
  std::vector<Use> uses;
  uint32_t place = 0;
  for (const Block* block : function.blocks) {
    block_starts_.push_back(place);
    auto define = [&](Value value) { definitions_[value.index()] = block->index; };
    auto read = [&](Value value) {
      if (value.file() == file) uses.push_back({value.index(), place, block->cold});
    };
    for (Value parameter : block->parameters) define(parameter);
    for (const Instruction* instruction : block->instructions) {
      for_each_value(instruction->sources(), read);
      for_each_value(instruction->results(), define);
      ++place;
    }
    for (Value argument : block->arguments) read(argument);
    ++place;
  }
  block_starts_.push_back(place);

  for (Uses* sorted : {&all_, &hot_}) {
    sorted->ranges.resize(function.value_count());
    for (const Use& use : uses) ++sorted->ranges[use.value].end;
    uint32_t total = 0;
    for (Uses::Range& range : sorted->ranges) range = {total, total, std::exchange(total, total + range.end)};
    sorted->places.resize(total);
    for (const Use& use : uses) sorted->places[sorted->ranges[use.value].end++] = use.place;
    std::erase_if(uses, [](const Use& use) { return use.cold; });
  }
}

uint32_t NextUses::distance(Value value, uint32_t position) {
  Uses& uses = block_->cold ? all_ : hot_;
  Uses::Range& range = uses.ranges[value.index()];
  const uint32_t* places = uses.places.data();
  const uint32_t now = block_starts_[block_->index] + position;
  while (range.next < range.end && places[range.next] < now) ++range.next;
  const uint32_t ahead = range.next < range.end ? places[range.next] : kFarthest;
  uint32_t exits = 0;
  for (const Block* loop = block_->loop; loop; loop = loop->outer_loop, exits += kLoopExit) {
    const uint32_t start = block_starts_[loop->index];
    const uint32_t end = block_starts_[loop->loop_end];
    if (ahead < end) break;
    // An invariant that the loop has read is read again in the next iteration.
    if (range.next == range.first || places[range.next - 1] < start ||
        definitions_[value.index()] >= loop->index)
      continue;
    return exits + (end - now) +
           (*std::lower_bound(places + range.first, places + range.next, start) - start);
  }
  return exits + ahead - now;
}

}  // namespace tessera::backend
