// Which values are live where, and how many registers that takes.
#pragma once

#include <span>
#include <vector>

#include "compiler/backend/machine.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {

template <class Visit>
void for_each_value(std::span<Operand> operands, const Visit& visit) {
  for (Operand& operand : operands) {
    for (Value& value : operand.values()) {
      if (value) visit(value);
    }
  }
}

// A sparse set that counts its members by file.
class ValueSet {
 public:
  explicit ValueSet(const Function& function) : positions_(function.value_count()) {}

  bool contains(Value value) const { return value.index() < positions_.size() && positions_[value.index()]; }
  // Both return whether the set changed.
  bool insert(Value value) {
    if (value.index() >= positions_.size()) positions_.resize(size_t{2} * value.index());
    uint32_t& position = positions_[value.index()];
    if (position) return false;
    members_.push_back(value);
    position = static_cast<uint32_t>(members_.size());
    ++counts_[value.file()];
    return true;
  }
  bool erase(Value value) {
    if (!contains(value)) return false;
    uint32_t position = positions_[value.index()];
    members_[position - 1] = members_.back();
    positions_[members_.back().index()] = position;
    positions_[value.index()] = 0;
    members_.pop_back();
    --counts_[value.file()];
    return true;
  }
  void toggle(Value value) {
    if (!erase(value)) insert(value);
  }
  void clear();

  std::span<const Value> values() const { return members_; }
  const PerFile& counts() const { return counts_; }

 private:
  std::vector<uint32_t> positions_;  // In members_, plus one.
  std::vector<Value> members_;
  PerFile counts_{};
};

// Thousands of values may be live through thousands of blocks, so no set is stored: only what changes from
// one boundary of a block to the next. A value may have several definitions, as reloads leave.
class Liveness {
 public:
  explicit Liveness(const Function& function);

  // Boundaries alternate: a block's entry, before its parameters; its exit, after its arguments.
  static uint32_t exit(const Block& block) { return 2 * block.index + 1; }

  // The values that are live at this boundary or at the one before it, but not at both.
  std::span<const Value> changes(uint32_t boundary) const {
    return std::span(changes_).subspan(starts_[boundary], starts_[boundary + 1] - starts_[boundary]);
  }

 private:
  std::vector<Value> changes_;
  std::vector<uint32_t> starts_;
};

// The live values at one point. Seeking takes time by the distance, and forgets insertions and erasures.
class LiveSet {
 public:
  LiveSet(const Function& function, const Liveness& liveness) : liveness_(liveness), set_(function) {}

  void seek(uint32_t boundary);
  // Before the block's arguments are passed.
  void seek_exit(const Block& block);

  bool insert(Value value) { return set_.insert(value) && note(value); }
  bool erase(Value value) { return set_.erase(value) && note(value); }
  bool contains(Value value) const { return set_.contains(value); }
  std::span<const Value> values() const { return set_.values(); }
  const PerFile& counts() const { return set_.counts(); }

 private:
  bool note(Value value) {
    edits_.push_back(value);
    return true;
  }

  const Liveness& liveness_;
  ValueSet set_;
  std::vector<Value> edits_;
  uint32_t passed_ = 0;  // How many boundaries' changes the set has had.
};

// Where values die, for a forward walk through a block.
class Deaths {
 public:
  // `live` is left at the block's start, with those of its parameters that are read.
  void find(const Block& block, LiveSet& live, unsigned file_mask = ~0U);
  // For each instruction in turn: the sources that nothing reads afterwards, and its unread results.
  std::span<const Value> next() {
    const uint32_t end = ends_.back();
    ends_.pop_back();
    return std::span(values_).subspan(ends_.back(), end - ends_.back());
  }

 private:
  std::vector<Value> values_;
  std::vector<uint32_t> ends_;
};

const Operand* tied_source(const Instruction& instruction, unsigned result);

// The registers that an instruction's results take while its sources still hold theirs. Where operands have
// a say in their placement that is all but the tied ones, which guarantees that a placement exists.
PerFile early_results(const Function& function, const Instruction& instruction);

// Turns the set live after an instruction into the set live before it. Returns the demand there.
PerFile step_backward(const Function& function, const Instruction& instruction, LiveSet& live);

// The highest demand in each block.
std::vector<PerFile> block_demands(const Function& function, const Liveness& liveness);

void raise_to(PerFile& maximum, const PerFile& counts);

// How many registers below the limit are not reserved.
uint32_t capacity(const RegisterFile& file, uint32_t limit);

}  // namespace tessera::backend
