// What may be done with an instruction: dropped, moved, or run where it was not going to.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::opt {

inline bool has_access(const ir::Instr* instr, ir::Access access) {
  return instr->has(ir::Attribute::access) && any(instr->access() & access);
}

inline bool is_load(const ir::Instr* instr) {
  return instr->op == ir::Op::load || instr->op == ir::Op::load_lanes;
}

// Leaves out what its regions do.
inline bool has_effect(const ir::Instr* instr) {
  return instr->is(ir::Trait::writes) ||
         (instr->is(ir::Trait::reads) && has_access(instr, ir::Access::ordered));
}

// Whether it gives the same value whenever it runs, during one dispatch.
inline bool is_timeless(const ir::Instr* instr) {
  if (!is_load(instr)) return instr->is(ir::Trait::pure);
  return !has_effect(instr) &&
         (instr->space() == ir::Space::argument || has_access(instr, ir::Access::read_only));
}

// Whether it may run earlier, for invocations that would not have run it.
inline bool can_speculate(const ir::Instr* instr) {
  if (instr->is(ir::Trait::convergent) || !is_timeless(instr)) return false;
  return !is_load(instr) || !instr->arg(ir::Role::limit)->equals(ir::kNoLimit) ||
         (instr->space() == ir::Space::argument && instr->arg(ir::Role::offset)->is_constant());
}

}  // namespace tessera::opt
