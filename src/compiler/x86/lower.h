// The x86 back end's own passes over the IR, in the order that they run. Each returns whether it changed
// anything.
#pragma once

#include "compiler/ir/ir.h"
#include "tessera/target.h"

namespace tessera::x86 {

// Computes f16 arithmetic in f32. A chain that is not exact is rounded only where its value leaves it.
bool promote_halves(ir::Shader& shader);

// Marks as streaming, and so worth a prefetch, the accesses to global memory that are the shader's own. Those
// of matrix tiles are not: what follows a row there is seldom wanted soon.
bool mark_streams(ir::Shader& shader);

// The rest take SIMD form.

// Rewrites the arithmetic that the target calls native but has no instruction for, which mostly depends on
// whether it is uniform.
bool lower_arithmetic(ir::Shader& shader, const Target& target);

// Leaves the accesses that selection takes:
// - uniform ones and those of consecutive lanes, of one scalar that is no boolean; the former always enabled
// - gathers and scatters of 1, 2, 4, 8 or 16 bytes, in words where they can be. Either the base and the limit
//   are uniform, or the base alone is the address. A scatter of more than a word has no limit
//   and no mask. A masked gather of more or less than a word may read at offset 0 for the idle lanes.
// - the atomics that are one instruction
bool lower_accesses(ir::Shader& shader);

}  // namespace tessera::x86
