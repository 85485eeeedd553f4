// Rewrites operations as simpler ones. Each pass returns whether it changed anything.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"

namespace tessera::lower {

// Turns ordinary matrices, of any element type, into their columns. Calls must be inlined.
bool legalize_matrices(ir::Shader& shader);

// These leave only what the target has. They take scalar IR, and the first two may emit any ALU op.
bool subgroups(ir::Shader& shader, const Capabilities& caps);
bool atomics(ir::Shader& shader, const Capabilities& caps);
bool alu(ir::Shader& shader, const Capabilities& caps);

}  // namespace tessera::lower
