// Checked mode: instruments a shader so that it records its own faults in the report buffer.
#pragma once

#include "compiler/ir/ir.h"
#include "tessera/reports.h"

namespace tessera::checks {

// On the inlined shader, before the optimiser turns local variables into values or runs loads early.
bool before_optimizing(ir::Shader& shader, ReportLayout* layout);

// Everything else, which gains from what the optimiser proves. It leaves local variables to promote. With
// `robust_buffers`, reaching outside a descriptor's range is no fault.
bool after_optimizing(ir::Shader& shader, ReportLayout* layout, bool robust_buffers);

}  // namespace tessera::checks
