// Makes a shader see the device of a profile, where Vulkan leaves the choice to the implementation.
#pragma once

#include "compiler/ir/ir.h"
#include "compiler/lower/cmat/layout.h"
#include "tessera/target.h"

namespace tessera::lower {

// The rule refers to `emulation`.
cmat::LayoutRule emulated_layouts(const Emulation& emulation);

// Answers questions about multiprocessors. With a seed, also reorders subgroups and poisons shared memory.
bool emulate(ir::Shader& shader, const Emulation& emulation);

}  // namespace tessera::lower
