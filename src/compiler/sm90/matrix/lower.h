// Cooperative matrices on Hopper's tensor cores.
#pragma once

#include "compiler/compilation.h"

namespace tessera::sm90 {

void lower_matrices(Compilation& compilation);

// Merges the iterations of a loop whose multiply is shallow, so that each step reads whole cache lines.
bool widen_steps(ir::Shader& shader);

// Takes the factors of workgroup-scope multiplies through shared memory, in a pipeline where it can.
bool stage_factors(ir::Shader& shader);

// After slicing.
bool advance_loads(ir::Shader& shader);

// After staging. It reads the dispatch's size, so arguments must be lowered again.
bool order_workgroups(ir::Shader& shader);

}  // namespace tessera::sm90
