// What a target can do. Shared passes read this, and never ask which target they serve.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/ir/ops.h"
#include "tessera/target.h"

namespace tessera {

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
  // Lowering builds on these, which every target takes and is not asked about:
  // - on every type: select, bitcast, u2u, i2i, pack64 and high32
  // - on i32: iadd, isub, imul, shifts and comparisons; on i32 and booleans: iand, ior, ixor and inot
  // - on f32 and f64: fadd, fmul, ffma, fneg, fabs, comparisons, and f2f between them
  // - between i32 and f32: i2f and f2i
  // - ballot_word, and atomic_compare_exchange on i32 and i64
  // It also needs, on f32, fdiv or frcp and fsqrt or frsq; and on i32, shuffle or read_invocation. The
  // approximate ops (fexp2, flog2, fsin, ...) count as native only if they meet Vulkan's bounds.
  std::function<bool(const ir::Operation& op, Scalar result, Scalar source)> is_native =
      [](const ir::Operation&, Scalar, Scalar) { return true; };
  // A native shuffle reaches only within aligned groups of this many invocations; 0 if it reaches all.
  uint32_t shuffle_width = 0;

  bool has(ir::Op op, Scalar type) const { return is_native({op}, type, type); }
};

}  // namespace tessera
