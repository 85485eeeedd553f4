// A bottom-up list scheduler for each block, before allocation. It departs from the given order only to
// fill a stall or to keep within a register budget, and never trades spills for latency.
#include <algorithm>
#include <bit>
#include <tuple>

#include "compiler/backend/control_flow.h"
#include "compiler/backend/liveness.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

constexpr uint32_t kNone = UINT32_MAX;
// How many ready instructions are weighed at each step, which keeps huge blocks linear.
constexpr size_t kWindow = 96;
// Paths from the top of the block that differ by less than this many cycles count as equally long.
constexpr uint32_t kDepthStep = 24;

// The dependences within one block. Every edge points to an earlier instruction.
class DependenceGraph {
 public:
  struct Edge {
    uint32_t earlier;
    uint32_t latency;
  };

  explicit DependenceGraph(const Function& function)
      : isa_(function.isa), definitions_(function.value_count(), kNone) {}

  void build(std::span<Instruction* const> code) {
    edges_.clear();
    first_edges_.assign(1, 0);
    depths.assign(code.size(), 0);
    follower_counts.assign(code.size(), 0);
    fence_ = kNone;
    writers_.fill(kNone);
    for (std::vector<uint32_t>& readers : readers_) readers.clear();
    for (uint32_t i = 0; i < code.size(); ++i) {
      for_each_value(code[i]->sources(), [&](Value value) {
        uint32_t definition = definitions_[value.index()];
        if (definition != kNone) depend(i, definition, isa_.info(code[definition]->opcode).latency);
      });
      order_resources(*code[i], i);
      order_fences(i, code[i]->has(kFence) || i + 1 == code.size());
      first_edges_.push_back(static_cast<uint32_t>(edges_.size()));
      for_each_value(code[i]->results(), [&](Value value) { definitions_[value.index()] = i; });
    }
    for (const Instruction* instruction : code) {
      for_each_value(instruction->results(), [&](Value value) { definitions_[value.index()] = kNone; });
    }
  }

  std::span<const Edge> edges(uint32_t node) const {
    return std::span(edges_).subspan(first_edges_[node], first_edges_[node + 1] - first_edges_[node]);
  }

  std::vector<uint32_t> depths;  // Cycles on the longest path from the top.
  std::vector<uint32_t> follower_counts;

 private:
  void depend(uint32_t node, uint32_t earlier, uint32_t latency = 0) {
    if (earlier == kNone || earlier == node) return;
    edges_.push_back({earlier, latency});
    depths[node] = std::max(depths[node], depths[earlier] + latency);
    ++follower_counts[earlier];
  }

  void order_resources(const Instruction& instruction, uint32_t node) {
    // Side effects keep their order among themselves, through a resource of their own.
    unsigned writes = instruction.writes | (instruction.has(kSideEffect) ? 1U << kSideEffects : 0);
    for (unsigned touched = instruction.reads | writes; touched; touched &= touched - 1) {
      int resource = std::countr_zero(touched);
      depend(node, writers_[resource]);
      readers_[resource].push_back(node);
      if (!(writes >> resource & 1)) continue;
      for (uint32_t reader : readers_[resource]) depend(node, reader);
      readers_[resource].clear();
      writers_[resource] = node;
    }
  }

  void order_fences(uint32_t node, bool is_fence) {
    depend(node, fence_);
    if (!is_fence) return;
    for (uint32_t earlier = fence_ + 1; earlier < node; ++earlier) {
      if (follower_counts[earlier] == 0) depend(node, earlier);
    }
    fence_ = node;
  }

  static constexpr unsigned kSideEffects = 8 * sizeof(Resources);

  const Isa& isa_;
  std::vector<uint32_t> definitions_;
  std::vector<Edge> edges_;
  std::vector<uint32_t> first_edges_;
  std::array<uint32_t, kSideEffects + 1> writers_{};
  std::array<std::vector<uint32_t>, kSideEffects + 1> readers_;
  uint32_t fence_ = kNone;
};

class Scheduler {
 public:
  Scheduler(const Function& function, ScheduleGoal goal, const PerFile& limits)
      : function_(function), goal_(goal), liveness_(function), graph_(function), live_(function) {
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
    if (goal_ == ScheduleGoal::pressure && best == 0) return;
    code_ = block.instructions;
    graph_.build(code_);
    bool improved = false;
    for (uint32_t eighths : {8, 7, 5, 0}) {
      if (goal_ == ScheduleGoal::pressure && eighths % 8 != 0) continue;
      for (File file = 0; file < file_count_; ++file) budget_[file] = capacities_[file] * eighths / 8;
      order_block(block);
      uint64_t candidate = shortage(block, order_);
      if (candidate < best || (candidate == best && goal_ == ScheduleGoal::latency && !improved)) {
        block.instructions = order_;
        best = candidate;
        improved = true;
      }
      if (improved && best == 0) return;
    }
  }

 private:
  // Registers lacking, summed over the instructions: an estimate of the spill code.
  uint64_t shortage(const Block& block, std::span<Instruction* const> code) {
    liveness_.live_out(block, live_);
    uint64_t total = 0;
    for (size_t i = code.size(); i-- > 0;) {
      PerFile demand = step_backward(function_, *code[i], live_);
      for (File file = 0; file < file_count_; ++file)
        total += demand[file] - std::min(demand[file], capacities_[file]);
    }
    return total;
  }

  void order_block(const Block& block) {
    liveness_.live_out(block, live_);
    waiting_for_ = graph_.follower_counts;
    ready_cycles_.assign(code_.size(), 0);
    unit_cycles_ = {};
    cycle_ = 0;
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
    std::tuple<int, uint32_t, uint32_t> lowest{INT32_MAX, 0, 0};
    for (size_t i = ready_.size(), end = i - std::min(i, kWindow); i-- > end;) {
      uint32_t node = ready_[i];
      std::tuple<int, uint32_t, uint32_t> cost{tight ? overshoot(*code_[node]) : 0, 0, 0};
      if (goal_ == ScheduleGoal::latency) {
        std::get<1>(cost) = issue_cycle(node);
        std::get<2>(cost) = ~(graph_.depths[node] / kDepthStep);
      }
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

  // Cycles count backwards from the end of the block.
  uint32_t issue_cycle(uint32_t node) const {
    return std::max(
        {cycle_, ready_cycles_[node], unit_cycles_[function_.isa.info(code_[node]->opcode).unit]});
  }

  void issue(uint32_t node) {
    const Instruction& instruction = *code_[node];
    const OpcodeInfo& info = function_.isa.info(instruction.opcode);
    uint32_t now = issue_cycle(node);
    cycle_ = now + 1;
    unit_cycles_[info.unit] = now + info.issue;
    for_each_value(instruction.results(), [&](Value value) { live_.erase(value); });
    for_each_value(instruction.sources(), [&](Value value) { live_.insert(value); });
    for (DependenceGraph::Edge edge : graph_.edges(node)) {
      ready_cycles_[edge.earlier] = std::max(ready_cycles_[edge.earlier], now + edge.latency);
      if (--waiting_for_[edge.earlier] != 0) continue;
      ready_.insert(std::lower_bound(ready_.begin(), ready_.end(), edge.earlier), edge.earlier);
    }
  }

  const Function& function_;
  ScheduleGoal goal_;
  Liveness liveness_;
  DependenceGraph graph_;
  ValueSet live_;
  File file_count_;
  PerFile capacities_{};
  PerFile budget_{};
  std::vector<Instruction*> code_;  // In the given order, which numbers the nodes.
  std::vector<Instruction*> order_;
  std::vector<uint32_t> ready_;  // Ascending.
  std::vector<uint32_t> waiting_for_;
  std::vector<uint32_t> ready_cycles_;
  std::array<uint32_t, kMaxUnits> unit_cycles_{};
  uint32_t cycle_ = 0;
};

}  // namespace

void schedule(Function& function, ScheduleGoal goal, const PerFile& limits) {
  analyze_control_flow(function);
  Scheduler scheduler(function, goal, limits);
  for (Block* block : function.blocks) scheduler.schedule(*block);
}

}  // namespace tessera::backend
