// A bottom-up list scheduler for each block, before allocation. It departs from the given order only to
// keep within a register budget.
#include <algorithm>

#include "compiler/backend/control_flow.h"
#include "compiler/backend/dependences.h"
#include "compiler/backend/liveness.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

// How many ready instructions are weighed at each step, which keeps huge blocks linear.
constexpr size_t kWindow = 96;

class Scheduler {
 public:
  Scheduler(const Function& function, const PerFile& limits)
      : function_(function), liveness_(function), graph_(function), live_(function, liveness_) {
    file_count_ = static_cast<File>(function.isa.files.size());
    for (File file = 0; file < file_count_; ++file) {
      const RegisterFile& description = function.isa.files[file];
      capacities_[file] = description.is_memory() ? UINT32_MAX / 8 : capacity(description, limits[file]);
    }
  }

  // A greedy schedule can overshoot its budget, so a smaller one is tried until the result fits.
  void schedule(Block& block) {
    if (block.instructions.size() <= 2) return;
    uint64_t best = shortage(block, block.instructions);
    if (best == 0) return;
    code_ = block.instructions;
    graph_.build(code_);
    for (uint32_t eighths : {8, 0}) {
      for (File file = 0; file < file_count_; ++file) budget_[file] = capacities_[file] * eighths / 8;
      order_block(block);
      uint64_t candidate = shortage(block, order_);
      if (candidate < best) {
        block.instructions = order_;
        best = candidate;
      }
      if (best == 0) return;
    }
  }

 private:
  // Registers lacking, summed over the instructions: an estimate of the spill code.
  uint64_t shortage(const Block& block, std::span<Instruction* const> code) {
    live_.seek_exit(block);
    uint64_t total = 0;
    for (size_t i = code.size(); i-- > 0;) {
      PerFile demand = step_backward(function_, *code[i], live_);
      for (File file = 0; file < file_count_; ++file)
        total += demand[file] - std::min(demand[file], capacities_[file]);
    }
    return total;
  }

  void order_block(const Block& block) {
    live_.seek_exit(block);
    waiting_for_ = graph_.follower_counts;

    order_.resize(code_.size());
    ready_.assign(1, static_cast<uint32_t>(code_.size() - 1));
    for (size_t position = code_.size(); position-- > 0;) {
      auto chosen = ready_.begin() + static_cast<ptrdiff_t>(choose());
      uint32_t node = *chosen;
      ready_.erase(chosen);
      order_[position] = code_[node];
      issue(node);
    }
  }

  size_t choose() const {
    size_t best = ready_.size() - 1;
    if (best == 0) return best;
    bool tight = false;
    for (File file = 0; file < file_count_; ++file)
      tight |= live_.counts()[file] + 4 > budget_[file] && live_.counts()[file] > 0;
    if (!tight) return best;
    int lowest = INT32_MAX;
    for (size_t i = ready_.size(), end = i - std::min(i, kWindow); i-- > end;) {
      int cost = overshoot(*code_[ready_[i]]);
      if (cost >= lowest) continue;
      lowest = cost;
      best = i;
    }
    return best;
  }

  // How much further over the budget the instruction takes the live set; negative if it brings it back.
  int overshoot(const Instruction& instruction) const {
    PerFile counts = live_.counts();
    for_each_value(instruction.results(),
                   [&](Value value) { counts[value.file()] -= live_.contains(value); });
    for_each_value(instruction.sources(),
                   [&](Value value) { counts[value.file()] += !live_.contains(value); });
    int change = 0;
    for (File file = 0; file < file_count_; ++file) {
      change += static_cast<int>(std::max(counts[file], budget_[file]) -
                                 std::max(live_.counts()[file], budget_[file]));
    }
    return change;
  }

  void issue(uint32_t node) {
    const Instruction& instruction = *code_[node];
    for_each_value(instruction.results(), [&](Value value) { live_.erase(value); });
    for_each_value(instruction.sources(), [&](Value value) { live_.insert(value); });
    for (DependenceGraph::Edge edge : graph_.edges(node)) {
      if (--waiting_for_[edge.earlier] != 0) continue;
      ready_.insert(std::lower_bound(ready_.begin(), ready_.end(), edge.earlier), edge.earlier);
    }
  }

  const Function& function_;

  Liveness liveness_;
  DependenceGraph graph_;
  LiveSet live_;
  File file_count_;
  PerFile capacities_{};
  PerFile budget_{};
  std::vector<Instruction*> code_;  // In the given order, which numbers the nodes.
  std::vector<Instruction*> order_;
  std::vector<uint32_t> ready_;  // Ascending.
  std::vector<uint32_t> waiting_for_;
};

}  // namespace

void schedule(Function& function, const PerFile& limits) {
  analyze_control_flow(function);
  Scheduler scheduler(function, limits);
  for (Block* block : function.blocks) scheduler.schedule(*block);
}

}  // namespace tessera::backend
