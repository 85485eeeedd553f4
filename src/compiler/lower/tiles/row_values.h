// Finds the matrices that hold one value per row, such as attention's running maxima and sums. Kept as one
// vector with a lane for each row, they cost next to nothing.
#pragma once

#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::tiles {

// `is_parallel` tells which element-wise ops and copies treat every invocation's elements alike. Each matrix
// that enters or leaves a construct must have a copy of its own, which then agrees with where it goes.
ir::ValueMap<bool> find_row_values(const ir::Shader& shader, uint32_t lanes,
                                   FunctionRef<bool(const ir::Instr*)> is_parallel);

}  // namespace tessera::tiles
