// The further checks on IR that a user wrote. The passes assume what the SPIR-V reader guarantees.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::ir {

// For a shader that `validate` has passed. Throws CompileError, naming the op.
void validate_source(const Shader& shader);

}  // namespace tessera::ir
