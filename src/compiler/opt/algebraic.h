// The rules of algebraic.py.
#pragma once

#include "compiler/ir/builder.h"

namespace tessera::opt {

// The replacement for a scalar ALU op by the first rule that matches, or null.
ir::Value apply_algebraic_rules(ir::Builder& builder, const ir::Instr* instr);

}  // namespace tessera::opt
