// Finds live ranges by walking up from each value's uses, and register demand from those.
#include "compiler/backend/liveness.h"

#include <algorithm>
#include <bit>

#include "util/bits.h"

namespace tessera::backend {
namespace {

constexpr uint32_t kEnd = UINT32_MAX;

// For each value, the blocks that define it and those that read it before any definition of their own.
struct Mentions {
  struct Mention {
    uint32_t block;
    uint32_t next;
    bool defines;
  };

  explicit Mentions(const Function& function)
      : first(function.value_count(), kEnd), exposed(function.value_count()) {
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
    if (!defines) exposed[value.index()] = value;
  }

  std::vector<Mention> all;
  std::vector<uint32_t> first;
  std::vector<Value> exposed;  // Undefined for a value that never leaves its block.
};

}  // namespace

bool ValueSet::insert(Value value) {
  if (value.index() >= positions_.size()) positions_.resize(size_t{2} * value.index());
  uint32_t& position = positions_[value.index()];
  if (position) return false;
  members_.push_back(value);
  position = static_cast<uint32_t>(members_.size());
  ++counts_[value.file()];
  return true;
}

bool ValueSet::erase(Value value) {
  if (!contains(value)) return false;
  uint32_t position = positions_[value.index()];
  members_[position - 1] = members_.back();
  positions_[members_.back().index()] = position;
  positions_[value.index()] = 0;
  members_.pop_back();
  --counts_[value.file()];
  return true;
}

void ValueSet::clear() {
  for (Value value : members_) positions_[value.index()] = 0;
  members_.clear();
  counts_ = {};
}

Liveness::Liveness(const Function& function) : live_in_(function.blocks.size()) {
  Mentions mentions(function);
  std::vector<Value> defined(function.blocks.size());
  std::vector<uint32_t> pending;
  for (Value value : mentions.exposed) {
    if (!value) continue;
    for (uint32_t i = mentions.first[value.index()]; i != kEnd; i = mentions.all[i].next) {
      if (mentions.all[i].defines) {
        defined[mentions.all[i].block] = value;
      } else {
        pending.push_back(mentions.all[i].block);
      }
    }
    while (!pending.empty()) {
      uint32_t index = pending.back();
      pending.pop_back();
      std::vector<Value>& live = live_in_[index];
      if (!live.empty() && live.back() == value) continue;
      live.push_back(value);
      for (const Block* predecessor : function.blocks[index]->predecessors) {
        if (defined[predecessor->index] != value) pending.push_back(predecessor->index);
      }
    }
  }
}

void Liveness::live_out(const Block& block, ValueSet& live) const {
  live.clear();
  for (const Block* successor : block.successors) {
    for (Value value : live_in(*successor)) live.insert(value);
  }
  for (Value argument : block.arguments) {
    if (argument) live.insert(argument);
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

PerFile step_backward(const Function& function, const Instruction& instruction, ValueSet& live) {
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
  ValueSet live(function);
  for (const Block* block : function.blocks) {
    PerFile& demand = demands[block->index];
    liveness.live_out(*block, live);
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
