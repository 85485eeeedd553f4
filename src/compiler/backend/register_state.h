// Where each live value is at one point of the assignment.
#pragma once

#include <bitset>
#include <utility>
#include <vector>

#include "compiler/backend/allocation.h"
#include "compiler/backend/parallel_copy.h"

namespace tessera::backend {

using RegisterSet = std::bitset<kMaxRegisters>;

// Slots are left out: they are always where the plan says.
class RegisterState {
 public:
  RegisterState(const Function& function, const PerFile& limits)
      : limits_(limits), registers_(function.value_count(), kNoRegister) {
    for (File file = 0; file < function.isa.files.size(); ++file) {
      const RegisterFile& description = function.isa.files[file];
      if (description.is_memory()) limits_[file] = 0;
      for (unsigned reg = 0; reg < limits_[file]; ++reg) usable_[file][reg] = !is_reserved(description, reg);
    }
    free_ = usable_;
  }

  unsigned limit(File file) const { return limits_[file]; }
  const RegisterSet& usable(File file) const { return usable_[file]; }
  const RegisterSet& free(File file) const { return free_[file]; }
  Value holder(File file, unsigned reg) const { return holders_[file][reg]; }
  uint16_t register_of(Value value) const { return registers_[value.index()]; }

  // The highest is the least likely to be planned for something else. kNoRegister if there is none.
  uint16_t highest(File file, const RegisterSet& candidates) const {
    for (unsigned reg = limit(file); reg-- > 0;) {
      if (candidates[reg]) return static_cast<uint16_t>(reg);
    }
    return kNoRegister;
  }

  void put(Value value, unsigned reg) {
    registers_[value.index()] = static_cast<uint16_t>(reg);
    holders_[value.file()][reg] = value;
    free_[value.file()][reg] = false;
  }

  void remove(Value value) {
    uint16_t reg = std::exchange(registers_[value.index()], kNoRegister);
    if (reg == kNoRegister) return;
    holders_[value.file()][reg] = {};
    free_[value.file()][reg] = usable_[value.file()][reg];
  }

  void clear() {
    for (File file = 0; file < kMaxFiles; ++file) {
      for (unsigned reg = 0; reg < limit(file); ++reg)
        registers_[std::exchange(holders_[file][reg], {}).index()] = kNoRegister;
    }
    free_ = usable_;
  }

 private:
  PerFile limits_;
  std::vector<uint16_t> registers_;
  std::array<std::array<Value, kMaxRegisters>, kMaxFiles> holders_{};
  std::array<RegisterSet, kMaxFiles> usable_;
  std::array<RegisterSet, kMaxFiles> free_;
};

// Whether the instruction has a say in where this operand lies.
inline bool is_placed(const Function& function, const Operand& operand) {
  return operand.is_value() && (operand.width > 1 || operand.fixed || function.is_pinned(operand.value));
}

// Sets `reg` on the instruction's placed operands of one file, making room where it must. Updates the state
// and returns the moves to run first. `dying` holds the sources that are not live afterwards.
std::vector<Move> rearrange(const Function& function, Instruction& instruction, File file,
                            const ValueSet& dying, Plan& plan, RegisterState& state);

}  // namespace tessera::backend
