// Turns image operations into descriptor reads, arithmetic and global memory accesses; see tessera/image.h.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::images {

// Needs inlined, scalarised IR, and must come before arguments are lowered.
bool lower_images(ir::Shader& shader);

}  // namespace tessera::images
