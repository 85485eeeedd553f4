// The x86 back end, as the pipeline sees it.
#pragma once

#include "compiler/compilation.h"

namespace tessera::x86 {

Capabilities capabilities(const Target& target);

// From fully lowered IR to a CpuEntry.
void emit(Compilation& compilation, Kernel& kernel);
// Its second half, for a shader that is in SIMD form already.
void emit_simd_form(Compilation& compilation, Kernel& kernel);

}  // namespace tessera::x86
