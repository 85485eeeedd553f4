// The check that a shader's cooperative matrices are among those that the device advertises.
#pragma once

#include <span>

#include "compiler/ir/ir.h"
#include "tessera/target.h"

namespace tessera::cmat {

// Throws CompileError, naming the matrix or the multiply and the nearest supported ones. Changes nothing.
bool check_shapes(ir::Shader& shader, std::span<const MatrixShape> shapes);

}  // namespace tessera::cmat
