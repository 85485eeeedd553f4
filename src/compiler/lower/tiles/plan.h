// Decides how each matrix operation runs: by all lanes together or by each invocation on its own elements,
// and whether its result is stored at all.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"

namespace tessera::tiles {

// Whether it takes or gives a cooperative matrix, other than by passing it on.
bool is_matrix_op(const ir::Instr* instr);

class Plan {
 public:
  // Also rewrites the shader, which stays invalid until it is lowered. Each matrix that enters or leaves a
  // construct, or is inserted into, goes through a cmat_copy of its own, so that it can share a tile with
  // where it goes. Neighbouring operations, and loops of them, move into collectives.
  Plan(ir::Shader& shader, const Capabilities& caps);

  // Whether its elements are computed where they are needed, and never stored.
  bool is_fused(const ir::Instr* instr) const { return is_fused_[instr]; }
  // Whether a matrix has one value for each row.
  bool is_per_row(const ir::Instr* matrix) const { return is_per_row_[matrix]; }
  // Whether this multiply shares a register block with the next. A multiply is fused only into another, as
  // its addend; both multiplies then end chains with the same A operands.
  bool joins_next(const ir::Instr* muladd) const { return joins_next_[muladd]; }
  // The multiplies fused into this one, and then itself.
  ir::Values chain(ir::Value muladd) const;
  // Visits the stored matrices that an instruction reads, through the fused ones, each with its direct user.
  template <class Visit>
  void for_each_source(const ir::Instr* instr, const Visit& visit) const {
    for (ir::Value arg : instr->args()) {
      if (!arg->type.is_cmat() || arg->is_undef()) continue;
      is_fused(arg) ? for_each_source(arg, visit) : visit(arg, instr);
    }
  }

 private:
  void pair_multiplies(ir::Region& region, const Capabilities& caps);

  ir::ValueMap<bool> is_fused_;
  ir::ValueMap<bool> is_per_row_;
  ir::ValueMap<bool> joins_next_;
};

// The collective around an instruction, or null.
const ir::Instr* enclosing_collective(const ir::Instr* instr);

}  // namespace tessera::tiles
