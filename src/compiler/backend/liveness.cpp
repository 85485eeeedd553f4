// Finds live ranges by dataflow, 64 values at a time and only over the blocks that those reach, and register
// demand from them.
#include "compiler/backend/liveness.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "util/bits.h"

namespace tessera::backend {
namespace {

constexpr uint32_t kEnd = UINT32_MAX;
constexpr size_t kBatch = 64;

// For each value, the blocks that define it and those that read it before any definition of their own.
struct Mentions {
  struct Mention {
    uint32_t block;
    uint32_t next;
    bool defines;
  };

  explicit Mentions(const Function& function) : first(function.value_count(), kEnd), exposed(function) {
    all.reserve(size_t{2} * function.value_count());
    for (const Block* block : function.blocks) {
      auto define = [&](Value value) { add(value, block->index, true); };
      auto read = [&](Value value) { add(value, block->index, false); };
      for (Value parameter : block->parameters) define(parameter);
      for (const Instruction* instruction : block->instructions) {
        for_each_value(instruction->sources(), read);
        for_each_value(instruction->results(), define);
      }
      for (Value argument : block->arguments) {
        if (argument) read(argument);
      }
    }
  }

  void add(Value value, uint32_t block, bool defines) {
    uint32_t& head = first[value.index()];
    if (head != kEnd && all[head].block == block && (all[head].defines || !defines)) return;
    all.push_back({block, head, defines});
    head = static_cast<uint32_t>(all.size() - 1);
    if (!defines) exposed.insert(value);
  }

  std::vector<Mention> all;
  std::vector<uint32_t> first;
  ValueSet exposed;  // The values that leave their block.
};

struct Change {
  uint32_t boundary;
  Value value;
};

class BatchSolver {
 public:
  BatchSolver(const Function& function, const Mentions& mentions)
      : mentions_(mentions), blocks_(function.blocks.size()), first_edges_(function.blocks.size() + 1) {
    for (const Block* block : function.blocks) {
      for (const Block* predecessor : block->predecessors) predecessors_.push_back(predecessor->index);
      first_edges_[block->index + 1] = static_cast<uint32_t>(predecessors_.size());
    }
  }

  void solve(std::span<const Value> batch, std::vector<Change>& changes) {
    low_ = kEnd;
    high_ = 0;
    for (size_t bit = 0; bit < batch.size(); ++bit) {
      for (uint32_t i = mentions_.first[batch[bit].index()]; i != kEnd; i = mentions_.all[i].next) {
        const Mentions::Mention& mention = mentions_.all[i];
        Sets& sets = touch(mention.block);
        (mention.defines ? sets.defined : sets.in) |= uint64_t{1} << bit;
      }
    }
    // A pass carries values around one back edge, after which the next starts.
    for (uint32_t start = high_ + 1; start != 0;) {
      uint32_t index = std::exchange(start, 0);
      while (index-- > low_) start = std::max(start, propagate(index));
    }
    uint64_t previous = 0;
    for (uint32_t boundary = 2 * low_; boundary <= 2 * high_ + 2; ++boundary) {
      const uint64_t live = boundary / 2 > high_ ? 0
                            : boundary % 2       ? blocks_[boundary / 2].out
                                                 : blocks_[boundary / 2].in;
      for (uint64_t changed = live ^ previous; changed; changed &= changed - 1) {
        changes.push_back({boundary, batch[std::countr_zero(changed)]});
      }
      previous = live;
    }
    std::fill(blocks_.begin() + low_, blocks_.begin() + high_ + 1, Sets{});
  }

 private:
  struct Sets {
    uint64_t defined, in, out;
    uint64_t passed_on;  // The part of `in` that the predecessors have.
  };

  Sets& touch(uint32_t block) {
    low_ = std::min(low_, block);
    high_ = std::max(high_, block);
    return blocks_[block];
  }

  // Returns one past the last block that a back edge has brought something new to, or 0.
  uint32_t propagate(uint32_t index) {
    Sets& sets = blocks_[index];
    sets.in |= sets.out & ~sets.defined;
    if (sets.in == sets.passed_on) return 0;
    sets.passed_on = sets.in;
    uint32_t restart = 0;
    for (uint32_t edge = first_edges_[index]; edge < first_edges_[index + 1]; ++edge) {
      const uint32_t predecessor = predecessors_[edge];
      touch(predecessor).out |= sets.in;
      if (predecessor >= index) restart = std::max(restart, predecessor + 1);
    }
    return restart;
  }

  const Mentions& mentions_;
  std::vector<Sets> blocks_;
  std::vector<uint32_t> first_edges_;
  std::vector<uint32_t> predecessors_;
  uint32_t low_ = 0;
  uint32_t high_ = 0;
};

}  // namespace

void ValueSet::clear() {
  for (Value value : members_) positions_[value.index()] = 0;
  members_.clear();
  counts_ = {};
}

Liveness::Liveness(const Function& function) : starts_(2 * function.blocks.size() + 2) {
  const Mentions mentions(function);
  // Values that reach far are batched apart from the many that cross only a few blocks.
  std::vector<Value> values(mentions.exposed.values().begin(), mentions.exposed.values().end());
  std::stable_partition(values.begin(), values.end(), [&](Value value) {
    uint32_t earliest = mentions.first[value.index()];
    while (mentions.all[earliest].next != kEnd) earliest = mentions.all[earliest].next;
    const Block& from = *function.blocks[mentions.all[earliest].block];
    const Block& to = *function.blocks[mentions.all[mentions.first[value.index()]].block];
    return to.index - from.index > kBatch || to.loop != from.loop;
  });
  BatchSolver solver(function, mentions);
  std::vector<Change> changes;
  for (size_t first = 0; first < values.size(); first += kBatch) {
    solver.solve(std::span(values).subspan(first, std::min(kBatch, values.size() - first)), changes);
  }
  for (const Change& change : changes) ++starts_[change.boundary];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  changes_.resize(changes.size());
  for (const Change& change : changes) changes_[--starts_[change.boundary]] = change.value;
}

void LiveSet::seek(uint32_t boundary) {
  for (Value value : edits_) set_.toggle(value);
  edits_.clear();
  while (passed_ != boundary + 1) {
    for (Value value : liveness_.changes(passed_ <= boundary ? passed_++ : --passed_)) set_.toggle(value);
  }
}

void LiveSet::seek_exit(const Block& block) {
  seek(Liveness::exit(block));
  for (Value argument : block.arguments) {
    if (argument) insert(argument);
  }
}

void Deaths::find(const Block& block, LiveSet& live, unsigned file_mask) {
  live.seek_exit(block);
  values_.clear();
  ends_.assign(1, 0);
  for (size_t i = block.instructions.size(); i-- > 0;) {
    for_each_value(block.instructions[i]->results(), [&](Value value) {
      if ((file_mask >> value.file() & 1) && !live.erase(value)) values_.push_back(value);
    });
    for_each_value(block.instructions[i]->sources(), [&](Value value) {
      if ((file_mask >> value.file() & 1) && live.insert(value)) values_.push_back(value);
    });
    ends_.push_back(static_cast<uint32_t>(values_.size()));
  }
}

const Operand* tied_source(const Instruction& instruction, unsigned result) {
  for (const Operand& source : instruction.sources()) {
    if (source.tied == static_cast<int>(result) && source.is_value()) return &source;
  }
  return nullptr;
}

PerFile early_results(const Function& function, const Instruction& instruction) {
  unsigned placed_files = 0;
  for (const Operand& operand : instruction.operands()) {
    if (operand.is_value() && (operand.width > 1 || operand.fixed || function.is_pinned(operand.value))) {
      placed_files |= 1U << operand.file();
    }
  }
  PerFile counts{};
  for (unsigned i = 0; i < instruction.result_count; ++i) {
    const Operand& result = instruction.result(i);
    if (!result.is_value() || !(result.early_clobber || (placed_files >> result.file() & 1))) continue;
    if (!tied_source(instruction, i)) counts[result.file()] += result.width;
  }
  return counts;
}

PerFile step_backward(const Function& function, const Instruction& instruction, LiveSet& live) {
  PerFile demand = live.counts();
  for_each_value(instruction.results(), [&](Value value) { demand[value.file()] += !live.erase(value); });
  for_each_value(instruction.sources(), [&](Value value) { live.insert(value); });
  PerFile before = early_results(function, instruction);
  for (File file = 0; file < kMaxFiles; ++file) before[file] += live.counts()[file];
  raise_to(demand, before);
  return demand;
}

std::vector<PerFile> block_demands(const Function& function, const Liveness& liveness) {
  std::vector<PerFile> demands(function.blocks.size());
  LiveSet live(function, liveness);
  for (const Block* block : function.blocks) {
    PerFile& demand = demands[block->index];
    live.seek_exit(*block);
    for (size_t i = block->instructions.size(); i-- > 0;) {
      raise_to(demand, step_backward(function, *block->instructions[i], live));
    }
    for (Value parameter : block->parameters) live.insert(parameter);
    raise_to(demand, live.counts());
  }
  return demands;
}

void raise_to(PerFile& maximum, const PerFile& counts) {
  for (File file = 0; file < kMaxFiles; ++file) maximum[file] = std::max(maximum[file], counts[file]);
}

uint32_t capacity(const RegisterFile& file, uint32_t limit) {
  return limit - std::popcount(file.reserved & low_mask(limit));
}

PerFile all_registers(const Isa& isa) {
  PerFile limits{};
  for (size_t file = 0; file < isa.files.size(); ++file) limits[file] = isa.files[file].count;
  return limits;
}

PerFile register_demand(const Function& function) {
  PerFile highest{};
  for (const PerFile& demand : block_demands(function, Liveness(function))) raise_to(highest, demand);
  return highest;
}

}  // namespace tessera::backend
