<%!
import re

from compiler.ir.ops import OPS
from compiler.ir.table import Trait

FLOATS = ("floating", "f16", "f32", "f64")

def is_float(op, constraint):
    if constraint == "same":
        return any(operand.constraint == "floating" for operand in op.operands)
    return constraint in FLOATS

def scalar(constraint):
    return "source" if constraint in ("any", "integer", "floating", "bits", "same") else f"Scalar::{constraint}"

def mentions(op, name):
    return re.search(rf"\b{name}\b", op.fold)

def encode(op, expression):
    if is_float(op, op.result):
        return f"float_bits(result, {expression})"
    return f"static_cast<uint64_t>({expression}) & low_mask(bit_size(result))"
%>\
#include "compiler/ir/evaluate.h"

#include <algorithm>

#include "compiler/ir/arithmetic.h"

namespace tessera::ir {

uint64_t evaluate(Op op, Scalar result, Scalar source, const uint64_t* operands) {
  const unsigned bits = bit_size(source);
  switch (op) {
% for op in OPS.values():
% if Trait.ALU in op.traits:
    case Op::${op.name}: {
% for i, operand in enumerate(op.operands):
% if is_float(op, operand.constraint):
      const double ${operand.name} = float_value(${scalar(operand.constraint)}, operands[${i}]);
% elif mentions(op, operand.name):
      const uint64_t ${operand.name} = operands[${i}];
% endif
% if mentions(op, "s" + operand.name):
      const int64_t s${operand.name} = sign_extend(operands[${i}], bit_size(${scalar(operand.constraint)}));
% endif
% endfor
      return ${encode(op, op.fold)};
    }
% endif
% endfor
    default: assert(!"not an ALU op"); return 0;
  }
}

std::optional<uint64_t> identity(Op op, Scalar result) {
  const unsigned bits = bit_size(result);
  switch (op) {
% for op in OPS.values():
% if op.identity:
    case Op::${op.name}: return ${encode(op, op.identity)};
% endif
% endfor
    default: return std::nullopt;
  }
}

}  // namespace tessera::ir
