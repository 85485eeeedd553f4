// The rules that rewrite a scalar ALU op. What they emit is lowered in turn, so each takes only one step.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/builder.h"

namespace tessera::lower {

// For ops that the target lacks. Each returns null for an op that is not of its kind.
ir::Value lower_conversion(ir::Builder& b, const Capabilities& caps, const ir::Instr* instr);
ir::Value lower_integer(ir::Builder& b, const ir::Instr* instr);
ir::Value lower_division(ir::Builder& b, const ir::Instr* instr);
ir::Value lower_float(ir::Builder& b, const Capabilities& caps, const ir::Instr* instr);
ir::Value lower_elementary(ir::Builder& b, const Capabilities& caps, const ir::Instr* instr);

// Faster than any division. The divisor is not 0, and an unsigned dividend is at most `largest`.
ir::Value divide_by_constant(ir::Builder& b, const ir::Instr* instr, uint64_t largest);

bool is_integer_division(ir::Op op);

// `magnitude`, which is not negative, with the sign of `sign`.
ir::Value with_sign(ir::Builder& b, ir::Value magnitude, ir::Value sign);

}  // namespace tessera::lower
