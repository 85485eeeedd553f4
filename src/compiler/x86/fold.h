// Merges loads, blends and bitwise operations into the instructions next to them.
#pragma once

#include "compiler/backend/machine.h"

namespace tessera::x86 {

// Leaves the merged instructions for dead-code removal, which must have run before too.
void fold_operands(backend::Function& function);

}  // namespace tessera::x86
