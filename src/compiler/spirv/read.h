// SPIR-V to IR.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/ir/ir.h"
#include "tessera/compiler.h"

namespace tessera::spirv {

// Reads the entry point that `options` names, and what it calls, with its constants specialized. The module
// need not be valid: a fault throws a CompileError that names the instruction.
ir::Shader read(std::span<const uint32_t> words, const CompileOptions& options);

}  // namespace tessera::spirv
