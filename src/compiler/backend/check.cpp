// Proves an allocation by symbolic dataflow, as regalloc2's checker does: it follows which original values
// each register and slot holds. It uses neither the allocator's liveness nor its plan.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "compiler/backend/allocation.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::backend {
namespace {

// Sorted indices of original values. There are several when a copy or an argument has made them equal.
using Contents = std::vector<uint32_t>;
// By register, then file.
using State = std::vector<Contents>;

void add(Contents& contents, uint32_t value) {
  auto place = std::lower_bound(contents.begin(), contents.end(), value);
  if (place == contents.end() || *place != value) contents.insert(place, value);
}

bool overlap(const Operand& a, const Operand& b) {
  return a.is_value() && b.is_value() && a.file() == b.file() && a.reg < b.reg + b.width &&
         b.reg < a.reg + a.width;
}

class Checker {
 public:
  Checker(const Function& function, const PerFile& limits)
      : function_(function), limits_(limits), entries_(function.blocks.size()) {}

  // States only shrink, so a value missing on the way to the fixed point is missing there too.
  void run() {
    entries_[0].emplace();
    std::vector<bool> stale(function_.blocks.size(), true);
    for (uint32_t index = 0; index < stale.size();) {
      block_ = function_.blocks[index++];
      if (!stale[block_->index]) continue;
      stale[block_->index] = false;
      state_ = *entries_[block_->index];
      for (position_ = 0; position_ < block_->instructions.size(); ++position_) {
        check_constraints(*block_->instructions[position_]);
        execute(*block_->instructions[position_]);
      }
      for (const Block* successor : block_->successors) {
        pass_arguments(*successor);
        if (!meet(entries_[successor->index])) continue;
        stale[successor->index] = true;
        index = std::min(index, successor->index);
      }
    }
  }

 private:
  void require(bool condition, std::string_view fault) const {
    if (condition) return;
    throw CompileError(concat("register allocation is wrong at instruction ", position_, " of b",
                              block_->index, ": ", fault, '\n', to_string(function_, true)));
  }

  uint32_t origin(Value value) const { return function_.origin(value).index(); }

  Contents& contents(const Operand& operand, unsigned component = 0) {
    size_t index = (operand.reg + component) * function_.isa.files.size() + operand.file();
    if (index >= state_.size()) state_.resize(index + 1);
    return state_[index];
  }

  void check_constraints(const Instruction& instruction) const {
    for (const Operand& operand : instruction.operands()) {
      if (operand.is_value()) check_place(operand);
    }
    for (FixedOperand fixed : function_.isa.info(instruction.opcode).fixed) {
      require(instruction.operands()[fixed.operand].reg == fixed.reg, "a fixed operand is elsewhere");
    }
    for (int i = 0; i < instruction.result_count; ++i) {
      const Operand& result = instruction.result(i);
      if (!result.is_value()) continue;
      require(!block_->divergent || !function_.isa.files[result.file()].per_warp,
              "a per-warp register is written in a divergent block");
      for (const Operand& other : instruction.results().first(i)) {
        require(!overlap(result, other), "two results share a register");
      }
      for (const Operand& source : instruction.sources()) {
        if (source.tied == i && source.is_value()) require(source.reg == result.reg, "a tied pair is apart");
        if (source.tied != i)
          require(!result.early_clobber || !overlap(result, source), "an early clobber hits a source");
      }
    }
    if (instruction.opcode == kCopy || instruction.opcode == kSwap) {
      for (const Operand& operand : instruction.operands()) {
        require(!operand.is_value() || !function_.is_pinned(operand.value), "a pinned value is copied");
      }
    }
  }

  void check_place(const Operand& operand) const {
    const RegisterFile& file = function_.isa.files[operand.file()];
    require(operand.reg != kNoRegister, "an operand has no register");
    if (file.is_memory() || operand.fixed) return;
    require(operand.reg + operand.width <= limits_[operand.file()], "a register is beyond the limit");
    require(operand.reg % tuple_alignment(file, operand.width) == 0, "a tuple is misaligned");
    for (unsigned i = 0; i < operand.width; ++i) {
      require(!is_reserved(file, operand.reg + i), "a reserved register is used");
    }
  }

  void execute(const Instruction& instruction) {
    for (const Operand& source : instruction.sources()) {
      unsigned component = 0;
      for (Value value : source.values()) {
        const Contents& held = contents(source, component++);
        require(std::binary_search(held.begin(), held.end(), origin(value)),
                "a source does not hold its value");
      }
    }
    if (instruction.opcode == kSwap) {
      Contents first = contents(instruction.result(0));
      first = std::exchange(contents(instruction.result(1)), first);
      contents(instruction.result(0)) = first;
      return;
    }
    bool copies = instruction.opcode == kCopy && instruction.source(0).is_value();
    for (const Operand& result : instruction.results()) {
      unsigned component = 0;
      for (Value value : result.values()) {
        Contents written = copies ? contents(instruction.source(0)) : Contents{};
        add(written, origin(value));
        contents(result, component++) = std::move(written);
      }
    }
  }

  // Only a parameter can have a stale copy: any other value's is lost at the header of the loop around it.
  void pass_arguments(const Block& successor) {
    if (successor.parameters.empty()) return;
    std::multimap<uint32_t, uint32_t> receivers;
    Contents parameters;
    for (size_t i = 0; i < successor.parameters.size(); ++i) {
      receivers.emplace(origin(block_->arguments[i]), origin(successor.parameters[i]));
      add(parameters, origin(successor.parameters[i]));
    }
    for (Contents& held : state_) {
      Contents updated;
      std::set_difference(held.begin(), held.end(), parameters.begin(), parameters.end(),
                          std::back_inserter(updated));
      for (uint32_t value : held) {
        for (auto [receiver, end] = receivers.equal_range(value); receiver != end; ++receiver) {
          add(updated, receiver->second);
        }
      }
      held = std::move(updated);
    }
  }

  // Returns whether the entry state changed.
  bool meet(std::optional<State>& entry) {
    if (!entry) {
      entry = state_;
      return true;
    }
    state_.resize(std::max(state_.size(), entry->size()));
    size_t lost = 0;
    for (size_t i = 0; i < entry->size(); ++i) {
      lost += std::erase_if((*entry)[i], [&](uint32_t value) {
        return !std::binary_search(state_[i].begin(), state_[i].end(), value);
      });
    }
    return lost != 0;
  }

  const Function& function_;
  const PerFile& limits_;
  std::vector<std::optional<State>> entries_;
  State state_;
  const Block* block_ = nullptr;
  size_t position_ = 0;
};

}  // namespace

void check_allocation(const Function& function, const PerFile& limits) { Checker(function, limits).run(); }

}  // namespace tessera::backend
