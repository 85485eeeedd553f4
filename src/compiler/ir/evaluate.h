// The value of an ALU op on known operands, for the constant folder and the interpreter.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ir/ops.h"
#include "compiler/ir/type.h"

namespace tessera::ir {

// Values are bit patterns, zero-extended. `source` is the element type of the op's generic operand: see
// Instr::source_type.
uint64_t evaluate(Op op, Scalar result, Scalar source, const uint64_t* operands);

// The b for which op(a, b) is a.
std::optional<uint64_t> identity(Op op, Scalar result);

}  // namespace tessera::ir
