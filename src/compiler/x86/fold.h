// What tidies the machine IR after selection. Dead code must have been removed first.
#pragma once

#include "compiler/backend/machine.h"

namespace tessera::x86 {

// Moves what only one cold block needs into it.
void sink_into_cold_blocks(backend::Function& function);

// Merges loads, blends and bitwise operations into the instructions next to them, which leaves dead code.
void fold_operands(backend::Function& function);

}  // namespace tessera::x86
