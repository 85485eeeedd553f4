// IR passes that prepare for SM90 selection. Each returns whether it changed anything.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::sm90 {

// Makes each access's limit part of its `enable`.
bool lower_limits(ir::Shader& shader);

}  // namespace tessera::sm90
