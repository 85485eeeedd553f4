// The SM90 back end, as the pipeline sees it.
#pragma once

#include "compiler/compilation.h"

namespace tessera::sm90 {

Capabilities capabilities(const Target& target);
void emit(Compilation& compilation, Kernel& kernel);

}  // namespace tessera::sm90
