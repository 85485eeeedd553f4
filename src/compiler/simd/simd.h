// Rewrites the program of one invocation as SIMD form: the program of W = Capabilities::lanes lanes that run
// whole workgroups.
//
// SIMD form is ordinary IR for a workgroup that is one subgroup of W invocations, with the ops of ops.py.
// - It runs the `run_length` workgroups from `workgroup_id` on, along x.
// - All lanes are always active: every `if` has a uniform condition. Divergence is data: `select` and
//   `enable`. analysis::Uniformity::is_uniform tells which values vary; any operand that may vary may also
//   be uniform.
// - Of the system values only `workgroup_id` is left. No subgroup op, collective or local memory is left.
// - The shared space is the workgroup's scratch, of Shader::shared_size bytes and aligned to 64.
// - `load` and `store` either have only uniform operands, or a varying base, offset or limit, which makes
//   them a gather or a scatter. Their data may be a vector. Contiguous lanes use load_lanes and store_lanes.
//   A limit of kNoLimit needs no test; memory that is not enabled must not be touched.
// - The only atomics are the uniform ones, on global memory.
// - `barrier` only keeps the optimiser from moving one lane's accesses past another's. It needs no code.
#pragma once

#include "compiler/compilation.h"

namespace tessera::simd {

// Takes fully lowered IR, with its variables laid out, and leaves it optimised.
void vectorize(Compilation& compilation);

// Whether `vectorize` takes this subgroup op, for Capabilities::is_native.
bool takes_subgroup_op(const ir::Operation& operation, Scalar source);

}  // namespace tessera::simd
