// The interpreter's state for one workgroup, and what each family of ops needs of it.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "compiler/interp/interpreter.h"
#include "util/function_ref.h"

namespace tessera::interp {

// Invocations in rising order; inside a collective region, the native lanes.
using Lanes = std::vector<uint32_t>;
using LaneSpan = std::span<const uint32_t>;

// A value's components in each lane, as zero-extended bits. An ordinary matrix's go column by column; a
// cooperative matrix's are the lane's own elements.
struct View {
  uint64_t* data = nullptr;
  uint32_t lane_step = 0;  // 0 where all lanes see one value
  uint32_t count = 0;

  uint64_t& operator()(uint32_t lane, uint32_t component = 0) const {
    return data[size_t{lane} * lane_step + component];
  }
};

inline uint64_t read_bits(const std::byte* from, unsigned size) {
  uint64_t bits = 0;
  if (from != nullptr) std::memcpy(&bits, from, size);
  return bits;
}

inline void write_bits(std::byte* to, unsigned size, uint64_t bits) {
  if (to != nullptr) std::memcpy(to, &bits, size);
}

class Machine {
 public:
  Machine(const ir::Shader& program, const Environment& surroundings);
  void run_workgroup(std::array<uint32_t, 3> id);

  const ir::Shader& shader;
  const Environment& environment;

  View operator[](const ir::Instr* value);
  View operator()(const ir::Instr* instr, ir::Role role) { return (*this)[instr->arg(role)]; }

  uint32_t subgroup_size() const { return collective_ ? environment.native_lanes : shader.subgroup_size; }
  // Calls `visit` with the active lanes of each subgroup, or of the workgroup.
  void for_each_group(ir::Scope scope, LaneSpan lanes, FunctionRef<void(LaneSpan)> visit) const;

  // Null outside the space.
  std::byte* memory(ir::Space space, uint32_t lane, uint64_t address, uint64_t size);
  // `size` bytes, `displacement` past a memory op's address; null where the access fails.
  std::byte* access(const ir::Instr* instr, uint32_t lane, uint32_t displacement, uint32_t size);

  const cmat::Layout& layout(const ir::Instr* matrix);
  // Runs a callback's region, whose parameters have been set, and returns what each lane yields.
  View call_back(const ir::Instr* instr, LaneSpan lanes);

 private:
  struct Slot {
    std::vector<uint64_t> data;
    uint32_t count = 0;
    bool is_collective = false;
    cmat::Layout layout;
    // For a construct: the lanes that have jumped to it.
    Lanes broken, continued;
  };

  void place_variables();
  void allocate(const ir::Instr* value, Slot& slot);
  void assign(ir::ValueSpan to, ir::ValueSpan from, LaneSpan lanes);
  void run_region(const ir::Region& region, Lanes lanes);
  Lanes run_construct(const ir::Instr* instr, const Lanes& lanes);
  void run_collective(const ir::Instr* instr, const Lanes& lanes);
  void jump(const ir::Instr* instr, const Lanes& lanes);
  void execute(const ir::Instr* instr, LaneSpan lanes);
  void run_alu(const ir::Instr* instr, LaneSpan lanes);
  bool run_core_op(const ir::Instr* instr, LaneSpan lanes);
  bool system_value(const ir::Instr* instr, uint32_t lane, uint64_t& value) const;

  const uint32_t lane_count_;
  std::vector<Slot> slots_;
  std::vector<uint64_t> yielded_, in_transit_;
  std::vector<uint32_t> variable_offsets_;
  std::vector<std::byte> shared_, local_;
  size_t local_size_ = 0;
  std::array<uint32_t, 3> workgroup_id_{};
  const ir::Instr* collective_ = nullptr;
  // The invocation whose values a collective region sees.
  uint32_t leader_ = 0;
};

// Each returns whether the op is one of its family.
bool run_memory_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);
bool run_subgroup_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);
bool run_matrix_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);
bool run_cooperative_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);
bool run_simd_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);
bool run_tensor_op(Machine& m, const ir::Instr* instr, LaneSpan lanes);

// A two-operand ALU op within one type.
uint64_t combine(ir::Op op, Scalar type, uint64_t a, uint64_t b);

}  // namespace tessera::interp
