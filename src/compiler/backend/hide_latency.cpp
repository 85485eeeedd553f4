// A top-down list scheduler that never goes over its register limits.
//
// What is not yet scheduled is taken to follow in the given order, whose demand for registers is known at
// each place. An instruction may go ahead of its turn only if its results fit at every place that it passes.
// So the given order is always a way to finish, and the longest latencies get the spare registers.
#include <algorithm>
#include <utility>

#include "compiler/backend/control_flow.h"
#include "compiler/backend/dependences.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

// How many ready instructions are weighed at each step, which keeps huge blocks linear.
constexpr size_t kWindow = 64;
// How many places any instruction may go ahead. One that starts something slow may go further.
constexpr uint32_t kShortReach = 20;
// Those leave this many registers for the others.
constexpr int kShortRegisters = 3;
// Paths to the end of the block that differ by less than this many cycles count as equally long.
constexpr uint32_t kHeightStep = 8;

using Change = std::array<int, kMaxFiles>;

class LatencyScheduler {
 public:
  LatencyScheduler(const Function& function, const PerFile& limits)
      : function_(function),
        liveness_(function),
        graph_(function),
        live_(function, liveness_),
        reads_(function.value_count()) {
    for (File file = 0; file < function.isa.files.size(); ++file) {
      const RegisterFile& description = function.isa.files[file];
      if (!description.is_memory()) capacities_[file] = static_cast<int>(capacity(description, limits[file]));
    }
  }

  void schedule(Block& block) {
    if (block.instructions.size() <= 2) return;
    code_ = block.instructions;
    graph_.build(code_);
    measure_room(block);
    build_nodes();
    front_ = cycle_ = 0;
    unit_cycles_ = {};
    for (Instruction*& place : block.instructions) {
      const auto chosen = choose();
      const uint32_t node = *chosen;
      ready_.erase(chosen);
      place = code_[node];
      issue(node);
    }
  }

 private:
  struct Node {
    uint32_t first_follower = 0;
    uint32_t waiting_for = 0;
    uint32_t height = 0;  // Cycles on the longest path to the end of the block.
    uint32_t reach = 0;
    uint32_t ready_cycle = 0;
    uint32_t least_front = 0;  // It cannot go ahead until the front has got here.
    uint8_t unit = 0;
    bool is_done = false;
  };
  struct Follower {
    uint32_t node;
    uint32_t latency;
  };
  // Of a value in this block. None are counted for one that lives on.
  struct Reads {
    uint32_t left = 0;
    uint32_t last = 0;
  };

  void measure_room(const Block& block) {
    live_.seek_exit(block);
    for (std::vector<int16_t>& room : room_) room.resize(code_.size());
    for (uint32_t i = static_cast<uint32_t>(code_.size()); i-- > 0;) {
      for_each_value(code_[i]->sources(), [&](Value value) {
        Reads& reads = reads_[value.index()];
        if (reads.left == 0 && !live_.contains(value)) reads.last = i;
        reads.left += reads.left != 0 || !live_.contains(value);
      });
      const PerFile demand = step_backward(function_, *code_[i], live_);
      for (File file = 0; file < kMaxFiles; ++file) {
        room_[file][i] =
            static_cast<int16_t>(std::max(-1000, capacities_[file] - static_cast<int>(demand[file])));
      }
    }
  }

  void build_nodes() {
    nodes_.assign(code_.size() + 1, {});
    for (uint32_t i = 0; i < code_.size(); ++i) {
      nodes_[i + 1].first_follower = nodes_[i].first_follower + graph_.follower_counts[i];
    }
    followers_.resize(nodes_.back().first_follower);
    for (uint32_t i = static_cast<uint32_t>(code_.size()); i-- > 0;) {
      Node& node = nodes_[i];
      const OpcodeInfo& info = function_.isa.info(code_[i]->opcode);
      node.unit = info.unit;
      if (code_[i]->result_count != 0) node.reach = std::max<uint32_t>(node.reach, 3 * info.latency / 2);
      node.reach = std::max(node.reach, kShortReach);
      node.least_front = i - std::min(i, node.reach);
      for (const DependenceGraph::Edge edge : graph_.edges(i)) {
        Node& earlier = nodes_[edge.earlier];
        followers_[earlier.first_follower + --graph_.follower_counts[edge.earlier]] = {i, edge.latency};
        earlier.height = std::max(earlier.height, node.height + edge.latency);
        earlier.reach = std::max(earlier.reach, node.reach);
        ++node.waiting_for;
      }
      if (node.waiting_for == 0) ready_.push_back(i);
    }
    std::ranges::reverse(ready_);
  }

  uint32_t issue_cycle(const Node& node) const {
    return std::max({cycle_, node.ready_cycle, unit_cycles_[node.unit]});
  }

  std::vector<uint32_t>::iterator choose() {
    for (;;) {
      auto best = ready_.begin();
      auto cost_of = [&](uint32_t index) {
        return std::pair(issue_cycle(nodes_[index]), ~(nodes_[index].height / kHeightStep));
      };
      auto lowest = cost_of(*best);
      for (auto next = best + 1, end = best + static_cast<ptrdiff_t>(std::min(ready_.size(), kWindow));
           next != end; ++next) {
        if (nodes_[*next].least_front > front_ || cost_of(*next) >= lowest) continue;
        lowest = cost_of(*next);
        best = next;
      }
      if (*best == front_ || fits(*best)) return best;
    }
  }

  // If it does not, notes the place that is in the way.
  bool fits(uint32_t index) {
    Change growth{};
    bool has_tuple = false;
    for (const Operand& operand : code_[index]->operands())
      has_tuple |= operand.is_value() && operand.width > 1;
    for_each_value(code_[index]->results(), [&](Value value) { ++growth[value.file()]; });
    Change at_issue = has_tuple ? early_growth(*code_[index]) : Change{};
    for_each_value(code_[index]->sources(),
                   [&](Value value) { growth[value.file()] -= reads_[value.index()].left == 1; });

    Node& node = nodes_[index];
    for (File file = 0; file < kMaxFiles; ++file) {
      if (at_issue[file] > 0 && at_issue[file] > room_[file][front_]) node.least_front = front_ + 1;
      if (growth[file] <= 0) continue;
      const bool is_plentiful = capacities_[file] > 4 * kShortRegisters;
      const int needed = growth[file] + (is_plentiful && index - front_ > kShortReach ? kShortRegisters : 0);
      for (uint32_t place = index; place-- > front_ && place >= node.least_front;) {
        if (room_[file][place] < needed) node.least_front = place + 1;
      }
    }
    return node.least_front <= front_;
  }

  Change early_growth(const Instruction& instruction) const {
    Change change{};
    std::ranges::copy(early_results(function_, instruction), change.begin());
    return change;
  }

  void change_room(File file, uint32_t end, int change) {
    for (uint32_t place = front_; place < end; ++place)
      room_[file][place] = static_cast<int16_t>(room_[file][place] + change);
  }

  void issue(uint32_t index) {
    Node& node = nodes_[index];
    const uint32_t now = issue_cycle(node);
    cycle_ = now + 1;
    unit_cycles_[node.unit] = now + function_.isa.info(code_[index]->opcode).issue;
    node.is_done = true;
    while (nodes_[front_].is_done) ++front_;

    for_each_value(code_[index]->results(), [&](Value value) { change_room(value.file(), index, -1); });
    for_each_value(code_[index]->sources(), [&](Value value) {
      Reads& reads = reads_[value.index()];
      if (reads.left != 0 && --reads.left == 0) change_room(value.file(), reads.last, 1);
    });
    for (uint32_t i = node.first_follower; i < nodes_[index + 1].first_follower; ++i) {
      Node& follower = nodes_[followers_[i].node];
      follower.ready_cycle = std::max(follower.ready_cycle, now + followers_[i].latency);
      if (--follower.waiting_for == 0)
        ready_.insert(std::ranges::lower_bound(ready_, followers_[i].node), followers_[i].node);
    }
  }

  const Function& function_;
  Liveness liveness_;
  DependenceGraph graph_;
  LiveSet live_;
  Change capacities_{};
  std::vector<Reads> reads_;
  std::vector<Instruction*> code_;  // In the given order, which numbers the nodes and the places.
  std::array<std::vector<int16_t>, kMaxFiles> room_;
  std::vector<Node> nodes_;
  std::vector<Follower> followers_;
  std::vector<uint32_t> ready_;  // Ascending, so the front comes first.
  std::array<uint32_t, kMaxUnits> unit_cycles_{};
  uint32_t front_ = 0;
  uint32_t cycle_ = 0;
};

}  // namespace

void hide_latency(Function& function, const PerFile& limits) {
  analyze_control_flow(function);
  LatencyScheduler scheduler(function, limits);
  for (Block* block : function.blocks) scheduler.schedule(*block);
}

}  // namespace tessera::backend
