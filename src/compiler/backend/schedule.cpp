// A bottom-up list scheduler for each block, before allocation. It departs from the given order only to
// keep within a register budget.
#include <algorithm>
#include <numeric>

#include "compiler/backend/control_flow.h"
#include "compiler/backend/dependences.h"
#include "compiler/backend/liveness.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

// How many ready instructions are weighed at each step, which keeps huge blocks linear.
constexpr size_t kWindow = 32;
// Values that only pass through a block can be spilled around it, so they get at most this part of a file.
constexpr int kPassingShare = 3;

using Counts = std::array<int, kMaxFiles>;

class Scheduler {
 public:
  Scheduler(const Function& function, const PerFile& limits)
      : liveness_(function), live_(function, liveness_), graph_(function), local_of_(function.value_count()) {
    for (File file = 0; file < function.isa.files.size(); ++file) {
      capacities_[file] = static_cast<int>(capacity(function.isa.files[file], limits[file]));
    }
  }

  // Keeping to the budget can lead into a corner, which always taking the cheapest step may avoid.
  void schedule(Block& block) {
    code_ = block.instructions;
    describe(block);
    order_.resize(code_.size());
    std::iota(order_.begin(), order_.end(), 0);
    int64_t best = shortage();
    if (best == 0) return;
    graph_.build(code_);
    for (const bool frugal : {false, true}) {
      order_block(frugal);
      const int64_t candidate = shortage();
      if (candidate >= best) continue;
      for (size_t i = 0; i < order_.size(); ++i) block.instructions[i] = code_[order_[i]];
      best = candidate;
      if (best == 0) return;
    }
  }

 private:
  // A value that the block mentions.
  struct Local {
    Value value;
    uint32_t last_node = 0;
    uint32_t mentions = 0;
    bool defined = false;
    bool lives_on = false;
    bool live = false;
  };
  struct Mention {
    uint32_t local;
    bool defines;
  };

  std::span<const Mention> mentions(uint32_t node) const {
    return {mentions_.data() + first_mentions_[node], mentions_.data() + first_mentions_[node + 1]};
  }

  void describe(const Block& block) {
    live_.seek_exit(block);
    locals_.clear();
    mentions_.clear();
    first_mentions_.assign(1, 0);
    for (uint32_t node = 0; node < code_.size(); ++node) {
      for_each_value(code_[node]->results(), [&](Value value) { mention(value, node, true); });
      for_each_value(code_[node]->sources(), [&](Value value) { mention(value, node, false); });
      first_mentions_.push_back(static_cast<uint32_t>(mentions_.size()));
    }
    Counts passing{};
    std::copy(live_.counts().begin(), live_.counts().end(), passing.begin());
    room_at_exit_ = capacities_;
    for (const Local& local : locals_) {
      if (!local.lives_on || (!local.defined && local.mentions == 1)) continue;
      --passing[local.value.file()];
      --room_at_exit_[local.value.file()];
    }
    for (File file = 0; file < kMaxFiles; ++file) {
      room_at_exit_[file] -= std::min(passing[file], capacities_[file] / kPassingShare);
    }
  }

  void mention(Value value, uint32_t node, bool defines) {
    uint32_t& index = local_of_[value.index()];
    if (index >= locals_.size() || locals_[index].value != value) {
      index = static_cast<uint32_t>(locals_.size());
      locals_.push_back({.value = value, .defined = defines, .lives_on = live_.contains(value)});
    } else if (locals_[index].last_node == node) {
      return;
    }
    locals_[index].last_node = node;
    ++locals_[index].mentions;
    mentions_.push_back({index, defines});
  }

  void start_at_exit() {
    for (Local& local : locals_) local.live = local.lives_on;
    room_ = room_at_exit_;
    lacking_ = 0;
    for (const int room : room_) lacking_ += std::max(-room, 0);
  }

  void step_back(uint32_t node) {
    for (const Mention mention : mentions(node)) {
      Local& local = locals_[mention.local];
      if (local.live != mention.defines) continue;
      local.live = !local.live;
      int& room = room_[local.value.file()];
      lacking_ += local.live ? room-- <= 0 : -(room++ < 0);
    }
  }

  // Registers lacking, summed over the instructions: an estimate of the spill code.
  int64_t shortage() {
    start_at_exit();
    int64_t total = 0;
    for (size_t i = order_.size(); i-- > 0; total += lacking_) step_back(order_[i]);
    return total;
  }

  void order_block(bool frugal) {
    start_at_exit();
    waiting_for_ = graph_.follower_counts;
    ready_.assign(1, static_cast<uint32_t>(code_.size() - 1));
    for (size_t position = code_.size(); position-- > 0;) {
      const auto chosen = choose(frugal);
      const uint32_t node = *chosen;
      ready_.erase(chosen);
      order_[position] = node;
      step_back(node);
      for (const DependenceGraph::Edge edge : graph_.edges(node)) {
        if (--waiting_for_[edge.earlier] != 0) continue;
        ready_.insert(std::lower_bound(ready_.begin(), ready_.end(), edge.earlier), edge.earlier);
      }
    }
  }

  std::vector<uint32_t>::iterator choose(bool frugal) {
    auto best = ready_.end() - 1;
    int lowest = cost(*best, frugal);
    const int good_enough = frugal || lacking_ > 0 ? -1 : 0;
    const auto last = ready_.end() - static_cast<ptrdiff_t>(std::min(ready_.size(), kWindow));
    for (auto next = best; lowest > good_enough && next != last;) {
      const int candidate = cost(*--next, frugal);
      if (candidate >= lowest) continue;
      lowest = candidate;
      best = next;
    }
    return best;
  }

  // How many more registers are lacking before the instruction than after it; or, if frugal, are in use.
  int cost(uint32_t node, bool frugal) const {
    Counts room = room_;
    int change = 0;
    for (const Mention mention : mentions(node)) {
      const Local& local = locals_[mention.local];
      if (local.live != mention.defines) continue;
      int& left = room[local.value.file()];
      change += local.live ? -(left++ < 0 || frugal) : left-- <= 0 || frugal;
    }
    return change;
  }

  Liveness liveness_;
  LiveSet live_;
  DependenceGraph graph_;
  Counts capacities_{};
  std::vector<Instruction*> code_;  // In the given order, which numbers the nodes.
  std::vector<uint32_t> local_of_;
  std::vector<Local> locals_;
  std::vector<Mention> mentions_;
  std::vector<uint32_t> first_mentions_;
  Counts room_at_exit_{};
  Counts room_{};
  int lacking_ = 0;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> ready_;  // Ascending.
  std::vector<uint32_t> waiting_for_;
};

}  // namespace

void schedule(Function& function, const PerFile& limits) {
  analyze_control_flow(function);
  Scheduler scheduler(function, limits);
  for (Block* block : function.blocks) {
    if (block->instructions.size() > 2) scheduler.schedule(*block);
  }
}

}  // namespace tessera::backend
