// Checks the IR's invariants: structure, visibility and types.
#pragma once

#include <string_view>

#include "compiler/ir/ir.h"

namespace tessera::ir {

// Throws a CompileError that starts with `context` and shows the faulty instruction among its neighbours.
void validate(const Shader& shader, std::string_view context);

}  // namespace tessera::ir
