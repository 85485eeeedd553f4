// The optimisation passes. Each returns whether it changed anything.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::opt {

// Leaves only the entry point. Throws CompileError on recursion, or past the size limit.
bool inline_calls(ir::Shader& shader);

// Splits vector ALU ops, parameters and results into scalars. Ordinary matrices must be gone.
bool scalarize(ir::Shader& shader);
// Splits the parameters and results that are ordinary matrices into their columns.
bool split_carried_matrices(ir::Shader& shader);

// Whether a small variable is promoted even where an offset is known only at run time, using selects.
enum class RunTimeOffsets : bool { stay_in_memory, select };
// The longest such array of matrices: one in memory costs far more than its selects.
inline constexpr uint32_t kMaxSelectedMatrices = 64;
// SSA construction: turns local variables into values.
bool promote_variables(ir::Shader& shader, RunTimeOffsets run_time_offsets);

// Folds constants, applies the algebraic rules and merges equal values, in one walk.
// No rule turns an op that the target has into one that it lacks.
bool simplify(ir::Shader& shader, const Capabilities& caps);

// Folds what the ranges of integers decide.
bool fold_ranges(ir::Shader& shader);

// Removes constructs, parameters and results that do nothing, and turns small ifs into selects. Afterwards
// an early exit is a guard: an `if` whose other arm is empty.
bool simplify_control_flow(ir::Shader& shader);

// Makes a loop read only the first of its parameters that are always equal.
bool merge_parameters(ir::Shader& shader);

bool remove_dead_code(ir::Shader& shader);

// Gives a loop a counter from 0 where its trip count is the same for every value that it can start from.
bool count_trips(ir::Shader& shader);

// Moves a loop's first test before the loop and to its end, so that an iteration takes one branch.
bool rotate_loops(ir::Shader& shader);

// Unrolls loops with a constant trip count completely, where that pays.
bool unroll_loops(ir::Shader& shader, const Capabilities& caps);

// Runs several iterations at a time of small loops whose body is straight code with one exit.
bool unroll_partly(ir::Shader& shader, FunctionRef<unsigned(const ir::Instr* loop)> wanted_copies);

// Moves invariant code out of loops and callbacks.
bool hoist_invariants(ir::Shader& shader);

// Merges unchecked accesses to neighbouring addresses. It needs to see descriptors and variables, for their
// alignment.
bool combine_accesses(ir::Shader& shader, const Capabilities& caps);
// The same for a target that needs no alignment, and checked accesses too, which become Access::piecewise.
// `widest` gives the most bytes for an access that starts with the given one.
bool combine_unaligned_accesses(ir::Shader& shader, FunctionRef<uint32_t(const ir::Instr*)> widest);

// Turns a multiply that only adds use into ffma, unless either is exact.
bool fuse_multiply_add(ir::Shader& shader);

}  // namespace tessera::opt
