// Cooperative matrices for a target with a few wide lanes and a cache: each matrix is a tile in memory, and
// each operation a loop over it in a `collective` region. Code size does not depend on a matrix's area.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"
#include "compiler/lower/cmat/layout.h"

namespace tessera::tiles {

// Lengths must have been folded. `layouts` says only which elements an invocation sees as its own.
bool lower_to_tiles(ir::Shader& shader, const Capabilities& caps, const cmat::LayoutRule& layouts);

}  // namespace tessera::tiles
