// Inserts the copies that operand constraints make unavoidable, so that the spiller can count them.
#include <utility>

#include "compiler/backend/allocation.h"

namespace tessera::backend {
namespace {

class Isolator {
 public:
  Isolator(Function& function, const Liveness& liveness)
      : function_(function), live_(function, liveness), placed_(function) {}

  void isolate(Block& block) {
    live_.seek_exit(block);
    reversed_.clear();
    for (size_t i = block.instructions.size(); i-- > 0;) {
      Instruction& instruction = *block.instructions[i];
      size_t first_new = reversed_.size();
      release_fixed_results(instruction);
      reversed_.push_back(&instruction);
      if (first_new == 0) define_arguments(block);
      isolate(instruction);
      for (size_t j = first_new; j < reversed_.size(); ++j) {
        for_each_value(reversed_[j]->results(), [&](Value value) { live_.erase(value); });
        for_each_value(reversed_[j]->sources(), [&](Value value) { live_.insert(value); });
      }
    }
    block.instructions.assign(reversed_.rbegin(), reversed_.rend());
  }

 private:
  void define_arguments(Block& block) {
    for (size_t i = 0; i < block.arguments.size(); ++i) {
      if (!block.arguments[i]) block.arguments[i] = define(block.successors[0]->parameters[i].file());
    }
  }

  // The fixed register may be one that the allocator must not keep anything in.
  void release_fixed_results(Instruction& instruction) {
    for (Operand& result : instruction.results()) {
      unsigned reg = result.reg;
      for (Value& value : result.values()) {
        const unsigned place = reg++;
        if (!result.fixed || !live_.contains(value)) continue;
        const Value kept = std::exchange(value, function_.new_value(value.file()));
        reversed_.push_back(new_copy(function_, kept, Operand(value).fixed_to(place)));
      }
    }
  }

  void isolate(Instruction& instruction) {
    placed_.clear();
    // Tied sources go first, to keep the original of a value that dies here.
    for (Operand& source : instruction.sources()) {
      if (source.tied != Operand::kUntied) isolate(instruction, source);
    }
    for (Operand& source : instruction.sources()) {
      if (source.tied == Operand::kUntied) isolate(instruction, source);
    }
  }

  void isolate(const Instruction& instruction, Operand& source) {
    const Operand* result = source.tied == Operand::kUntied ? nullptr : &instruction.result(source.tied);
    bool consumed = result || source.fixed;
    for (Value& value : source.values()) {
      if (!value) {
        value = define(result ? result->file() : value.file());
      } else if (consumed || source.width > 1) {
        bool shared = !placed_.insert(value) || (consumed && live_.contains(value));
        if (shared || (result && result->early_clobber && read_count(instruction, value) > 1)) {
          value = duplicate(value);
        }
      }
    }
  }

  static unsigned read_count(const Instruction& instruction, Value value) {
    unsigned count = 0;
    for_each_value(instruction.sources(), [&](Value source) { count += source == value; });
    return count;
  }

  Value define(File file) {
    Value value = function_.new_value(file);
    reversed_.push_back(new_copy(function_, value, {}));
    return value;
  }

  Value duplicate(Value value) {
    Value copy = function_.new_alias(value, value.file());
    reversed_.push_back(new_copy(function_, copy, value));
    return copy;
  }

  Function& function_;
  LiveSet live_;     // After the current instruction.
  ValueSet placed_;  // The values whose register the current instruction has a say in.
  std::vector<Instruction*> reversed_;
};

}  // namespace

void isolate_operands(Function& function, const Liveness& liveness) {
  Isolator isolator(function, liveness);
  for (Block* block : function.blocks) isolator.isolate(*block);
}

}  // namespace tessera::backend
