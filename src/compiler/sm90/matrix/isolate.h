// The last resort for a kernel whose warpgroup multiplies need more registers than there are.
#pragma once

#include "compiler/sm90/machine.h"

namespace tessera::sm90 {

// Between selection and scheduling.
void isolate_pinned_registers(backend::Function& function);

}  // namespace tessera::sm90
