// Rewrites of whole matrices that leave less for their lowering to handle.
#pragma once

#include "compiler/lower/cmat/layout.h"

namespace tessera::cmat {

// Turns cmat_length into constants, so that the loops over elements can be unrolled.
bool fold_lengths(ir::Shader& shader, const LayoutRule& layouts);

// A saturating multiply becomes a plain product and a saturating sum, so that it can be split along K.
bool separate_saturation(ir::Shader& shader);

// A tensor load that cannot clip no longer uses the old matrix, which otherwise stays alive around loops.
bool drop_unclipped_operands(ir::Shader& shader);

// Shaders branch between a clamped and an unclamped copy of the same code. Clamping is right for both, and
// without the branch a loop's loads can be issued ahead.
bool merge_clamped_arms(ir::Shader& shader);

// A local array of matrices has room for whole ones. Cuts it, and the offsets into it, down to slices.
bool shrink_variables(ir::Shader& shader, const LayoutRule& layouts);

// A multiply as a chain of multiplies, each at most `depth` deep. Returns the last.
ir::Value split_along_depth(ir::Builder& b, const ir::Instr* muladd, uint32_t depth);

}  // namespace tessera::cmat
