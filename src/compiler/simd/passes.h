// The steps of `vectorize`, in order. A slice is the `lanes` invocations that share a vector register.
#pragma once

#include <cstdint>

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"

namespace tessera::simd {

// What a gather fetches for each lane at no extra cost.
inline constexpr uint32_t kWidestGather = 16;

// How many small or narrow workgroups should run as one, so that a row of them fills a vector.
uint32_t workgroups_to_merge(const ir::Shader& shader, uint32_t lanes);

// Deals the invocations out to lanes. Afterwards the workgroup is a line of whole subgroups and a subgroup is
// whole slices; the only IDs left are local_invocation_index and subgroup_invocation; the body is one
// construct; and a collective sees outer values only through first_where. Where the program does not couple
// subgroups, a subgroup is just the slices that may be interleaved.
bool assign_lanes(ir::Shader& shader, uint32_t lanes, uint32_t merged);

// Unrolls loops in which each invocation reads along its own row, so that neighbouring loads can merge.
bool unroll_row_walks(ir::Shader& shader, uint32_t lanes);

// Adds barriers around large code that would otherwise be copied for each slice of a subgroup.
bool isolate_large_code(ir::Shader& shader, uint32_t lanes);

// Moves local memory into the shared space, interleaved by invocation.
bool interleave_locals(ir::Shader& shader, uint32_t lanes);

// Rewrites each integer of known shape as a uniform base plus a constant vector.
bool split_lanes(ir::Shader& shader, uint32_t lanes);

// Marks the code that is faster when several slices run it together.
bool interleave_slices(ir::Shader& shader, const Capabilities& caps);

// Adds versions of straight-line code in which the likely shapes of addresses are certain.
bool speculate_on_shapes(ir::Shader& shader, uint32_t lanes);

// Replaces divergent control flow with masks. Afterwards all invocations are always active, and a branch is
// uniform over the group that runs it in lockstep.
bool predicate(ir::Shader& shader, uint32_t lanes);

// Merges each invocation's neighbouring accesses, where they would otherwise share windows or gathers.
bool merge_accesses(ir::Shader& shader, uint32_t lanes);

// Drops the limits of shared accesses that no lane can exceed, enabled or not.
bool drop_safe_limits(ir::Shader& shader);

// Makes loops over slices of the code between barriers. Afterwards the workgroup is one slice.
bool loop_over_slices(ir::Shader& shader, const Capabilities& caps);

// Repeats the body for `run_length` workgroups, `merged` at a time.
bool loop_over_workgroups(ir::Shader& shader, uint32_t merged);

// Sums atomics that nothing observes in scratch memory, over a whole run of workgroups.
bool defer_atomics(ir::Shader& shader, const Capabilities& caps);

// Leaves only uniform atomics on global memory.
bool lower_atomics(ir::Shader& shader, const Capabilities& caps);

// Turns gathers and scatters into whole-vector accesses and permutes where the addresses allow.
bool lower_accesses(ir::Shader& shader, const Capabilities& caps);

// Folds ops on constant vectors, and shortens networks of constant permutes.
bool fold_lanes(ir::Shader& shader, uint32_t lanes);

// Splits long chains of float additions that nothing else could overlap with.
bool split_sums(ir::Shader& shader);

// Ends a loop at the first iteration from which on it has nothing to do. Reads Mode::no_wrap.
bool end_loops_early(ir::Shader& shader);

// Reserves 64-byte aligned room in the shared space and returns its base. Throws CompileError past the limit.
ir::Value reserve_scratch(ir::Shader& shader, uint64_t bytes);

}  // namespace tessera::simd
