// The optimiser's schedules.
#pragma once

#include "compiler/compilation.h"

namespace tessera::opt {

// From freshly inlined scalar code to SSA with its small loops unrolled.
void optimize_source(Compilation& compilation);

// Cleans up after a lowering: simplifies, removes dead code and hoists.
void optimize(Compilation& compilation);

}  // namespace tessera::opt
