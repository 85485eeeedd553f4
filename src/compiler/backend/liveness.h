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
  bool insert(Value value);
  bool erase(Value value);
  void clear();

  std::span<const Value> values() const { return members_; }
  const PerFile& counts() const { return counts_; }

 private:
  std::vector<uint32_t> positions_;  // In members_, plus one.
  std::vector<Value> members_;
  PerFile counts_{};
};

// Allows several definitions of a value, as reloads leave. Linear in the size of its result.
class Liveness {
 public:
  explicit Liveness(const Function& function);

  // Without the block's parameters.
  std::span<const Value> live_in(const Block& block) const { return live_in_[block.index]; }
  // With the block's arguments.
  void live_out(const Block& block, ValueSet& live) const;

 private:
  std::vector<std::vector<Value>> live_in_;
};

const Operand* tied_source(const Instruction& instruction, unsigned result);

// The registers that an instruction's results take while its sources still hold theirs. Where operands have
// a say in their placement that is all but the tied ones, which guarantees that a placement exists.
PerFile early_results(const Function& function, const Instruction& instruction);

// Turns the set live after an instruction into the set live before it. Returns the demand there.
PerFile step_backward(const Function& function, const Instruction& instruction, ValueSet& live);

// The highest demand in each block.
std::vector<PerFile> block_demands(const Function& function, const Liveness& liveness);

void raise_to(PerFile& maximum, const PerFile& counts);

// How many registers below the limit are not reserved.
uint32_t capacity(const RegisterFile& file, uint32_t limit);

}  // namespace tessera::backend
