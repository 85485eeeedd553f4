// Checks the control bits of finished SM90 code, where a missed wait would corrupt results silently.
#pragma once

#include <span>

#include "compiler/sm90/instruction.h"

namespace tessera::sm90 {

// Throws CompileError, naming the two instructions.
void verify_hazards(std::span<const Word> code);

}  // namespace tessera::sm90
