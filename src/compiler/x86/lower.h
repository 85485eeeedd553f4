// The x86 back end's own passes over the IR, in the order that they run. Each returns whether it changed
// anything.
#pragma once

#include "compiler/ir/ir.h"
#include "tessera/target.h"

namespace tessera::x86 {

// Computes f16 arithmetic in f32. A chain that is not exact is rounded only where its value leaves it.
bool promote_halves(ir::Shader& shader);

// The rest take SIMD form.

// Rewrites the arithmetic that the target calls native but has no instruction for, which mostly depends on
// whether it is uniform.
bool lower_arithmetic(ir::Shader& shader, const Target& target);

// Leaves the accesses that selection takes:
// - uniform ones and those of consecutive lanes, of one scalar that is no boolean; the former always enabled
// - gathers and scatters of 1, 2, 4, 8 or 16 bytes, in words where they can be; not checked, and masked only
//   where the machine has an instruction for them; either the base is uniform or the offset is 0
// - the atomics that are one instruction
bool lower_accesses(ir::Shader& shader, const Target& target);

// AVX-512 has the matching scatter too.
inline bool has_word_gather(ir::Type type, bool base_is_uniform) {
  return type.bytes() == 4 && base_is_uniform;
}

}  // namespace tessera::x86
