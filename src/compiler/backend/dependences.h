// The dependences between the instructions of one block.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "compiler/backend/liveness.h"

namespace tessera::backend {

// Every edge points to an earlier instruction.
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

  std::vector<uint32_t> follower_counts;

 private:
  void depend(uint32_t node, uint32_t earlier, uint32_t latency = 0) {
    if (earlier == kNone || earlier == node) return;
    edges_.push_back({earlier, latency});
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

  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr unsigned kSideEffects = 8 * sizeof(Resources);

  const Isa& isa_;
  std::vector<uint32_t> definitions_;
  std::vector<Edge> edges_;
  std::vector<uint32_t> first_edges_;
  std::array<uint32_t, kSideEffects + 1> writers_{};
  std::array<std::vector<uint32_t>, kSideEffects + 1> readers_;
  uint32_t fence_ = kNone;
};

}  // namespace tessera::backend
