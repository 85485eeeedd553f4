// The state of a running workgroup, and the parts of the simulator that execute each kind of instruction.
#pragma once

#include <bit>
#include <deque>
#include <utility>

#include "simulator/simulator.h"

namespace tessera::simulator {

using sm90::kWarpSize;
using Mask = uint32_t;
// An operand's value in each lane: 32 or 64 bits, or a truth value.
using Lanes = std::array<uint64_t, kWarpSize>;

// A NaN in every floating-point format.
inline constexpr uint32_t kPoison = 0xffffffff;
inline constexpr uint32_t kStackTop = 0xfffdc0;

template <class Visit>
void for_each_lane(Mask lanes, const Visit& visit) {
  for (; lanes; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

struct Workgroup {
  // Each throws Fault unless the access is aligned and within bounds.
  std::byte* global(uint64_t address, unsigned size);
  std::byte* shared(uint64_t address, unsigned size);
  std::byte* local(unsigned thread, uint64_t address, unsigned size);
  // Zero beyond the bank.
  uint64_t constant(uint32_t offset, unsigned size) const;

  const Executable& executable;
  FunctionRef<Range(uint64_t)> find_allocation;
  std::array<uint32_t, 3> id{};
  std::vector<std::byte> constant_bank;
  std::vector<std::byte> shared_memory;
  std::vector<std::byte> stacks;
  std::array<Range, 4> recent_allocations{};
};

// Work that is issued, then closed into groups, and lands when a wait leaves no room for its group.
template <class Work>
class Pending {
 public:
  void issue(const Work& work) { open_.push_back(work); }
  void close_group() { groups_.push_back(std::exchange(open_, {})); }
  template <class Land>
  void wait(size_t groups_left, const Land& land) {
    for (; groups_.size() > groups_left; groups_.pop_front()) {
      for (const Work& work : groups_.front()) land(work);
    }
  }

 private:
  std::vector<Work> open_;
  std::deque<std::vector<Work>> groups_;
};

struct AsyncCopy {
  std::byte* to;
  std::array<std::byte, 16> data;
  unsigned size;
};

struct GroupMultiply {
  const Decoded* instruction;
  std::array<uint64_t, 2> descriptors;
  bool accumulates;
};

struct Warp {
  Warp(Workgroup& group, unsigned warp_index);

  // An operand with its modifiers applied. A negated integer has a 33rd bit, which IADD3 carries.
  void read(const Decoded& instruction, unsigned operand, Lanes& values) const;
  Lanes read(const Decoded& instruction, unsigned operand) const;
  Mask truth(const sm90::Operand& operand) const;
  // One register of a tuple.
  uint32_t word(const sm90::Operand& operand, unsigned component, unsigned lane) const {
    return operand.value == sm90::kRZ ? 0 : registers[operand.value + component][lane];
  }
  void set_word(const sm90::Operand& operand, unsigned component, unsigned lane, uint32_t value) {
    if (operand.value != sm90::kRZ) registers[operand.value + component][lane] = value;
  }
  // Writes the active lanes; a uniform register takes the first of them.
  void write(const sm90::Operand& operand, const Lanes& values);
  void write_all(const sm90::Operand& operand, uint64_t value);

  Workgroup& workgroup;
  unsigned index;
  Mask alive = 0;
  Mask active = 0;  // Those that run the current instruction.
  std::vector<std::array<uint32_t, kWarpSize>> registers;
  std::array<uint32_t, sm90::kURZ + 4> uniform_registers{};
  std::array<Mask, sm90::kPT + 1> predicates{};
  std::array<Mask, sm90::kPT + 1> uniform_predicates{};
  Pending<AsyncCopy> copies;
  Pending<GroupMultiply> multiplies;
};

// Each returns whether the instruction is of its kind.
bool execute_integer(Warp& warp, const Decoded& instruction);
bool execute_float(Warp& warp, const Decoded& instruction);
bool execute_memory(Warp& warp, const Decoded& instruction);
bool execute_across_lanes(Warp& warp, const Decoded& instruction);
bool execute_matrix(Warp& warp, const Decoded& instruction);

void land_copies(Warp& warp, size_t groups_left);

// Result 0 = compute(sources...), in each lane.
template <unsigned kSources, class Compute>
bool map_lanes(Warp& warp, const Decoded& instruction, const Compute& compute) {
  std::array<Lanes, kSources> sources;
  for (unsigned i = 0; i < kSources; ++i)
    warp.read(instruction, instruction.info->result_count + i, sources[i]);
  Lanes results;
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) results[lane] = compute(sources[kIndex][lane]...);
  }
  (std::make_index_sequence<kSources>());
  warp.write(instruction.operands[0], results);
  return true;
}

inline bool combine(sm90::Combine how, bool a, bool b) {
  return how == sm90::Combine::all ? a && b : how == sm90::Combine::any ? a || b : a != b;
}

float half_to_float(uint32_t bits);
// The sums that float atomics make.
uint32_t add_halves(uint32_t a, uint32_t b);
uint32_t add_flushing(uint32_t a, uint32_t b);

}  // namespace tessera::simulator
