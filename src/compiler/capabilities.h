// What a target can do. Shared passes read this, and never ask which target they serve.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/ir/ops.h"
#include "tessera/target.h"

namespace tessera {

namespace ir {
class Instr;
}

struct Capabilities {
  // The lanes that one machine instruction works on.
  uint32_t lanes = 32;
  // Registers for values that differ between lanes, each with 32 bits per lane.
  uint32_t vector_registers = 32;
  // The most that one invocation should load or store at once.
  uint32_t widest_access = 16;
  // The size, in instructions, up to which any loop is worth unrolling completely.
  uint32_t unrolled_size = 192;
  // Whether dot4_su is one instruction, so that it beats widening the bytes for dot2_ss.
  bool has_fast_byte_dot = false;
  // Whether an invocation's matrix elements are registers, which only a constant index reaches cheaply.
  bool has_matrix_registers = false;

  // Whether the target takes an ALU, subgroup or atomic op as it is; lowering rewrites the others. `op` has
  // its attributes (alu_op, cluster_size, space). `result` and `source` are element types, the latter as
  // Instr::source_type gives it, so they differ only for conversions, comparisons, bit counts and votes.
  //
  // It is not asked about the base set in capabilities.cpp, which every target takes. Lowering also needs
  // fdiv or frcp on f32, and shuffle or read_invocation on i32. The approximate ops (fexp2, flog2, fsin, ...)
  // count as native only if they meet Vulkan's bounds.
  std::function<bool(const ir::Operation& op, Scalar result, Scalar source)> is_native =
      [](const ir::Operation&, Scalar, Scalar) { return true; };
  // A native shuffle reaches only within aligned groups of this many invocations; 0 if it reaches all.
  uint32_t shuffle_width = 0;

  // The base set, or is_native.
  bool has(const ir::Operation& op, Scalar result, Scalar source) const;
  bool has(ir::Op op, Scalar type) const { return has({op}, type, type); }
  bool has(const ir::Instr* instr) const;
};

}  // namespace tessera
