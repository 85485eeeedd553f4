## The Builder's method for each op. Control flow and a few others are written by hand in builder.h.
<%!
from compiler.ir.ops import OPS
from compiler.ir.table import Trait

BY_HAND = {"constant", "undef", "param", "result", "vec", "extract"}

def operands(op):
    return op.operands[4:] if Trait.ADDRESSED in op.traits else op.operands

def parameters(op):
    found = []
    if op.takes_type:
        found.append("Scalar element" if Trait.ALU in op.traits else "Type type")
    if Trait.ADDRESSED in op.traits:
        found.append("const Address& address")
    found += [f"Operand {operand.name}" for operand in operands(op)]
    if Trait.VARIADIC in op.traits:
        found[-1] = "ValueSpan rest"
    # Only trailing parameters can have defaults.
    required = max((i + 1 for i, a in enumerate(op.attributes) if a.default is None), default=0)
    for i, a in enumerate(op.attributes):
        found.append(f"{a.cpp_type} {a.name}_" + (f" = {a.default}" if i >= required else ""))
    return ", ".join(found)

def arguments(op):
    found = [operand.name for operand in operands(op)]
    if Trait.VARIADIC in op.traits:
        found.pop()
    if Trait.ADDRESSED in op.traits:
        found = [f"address.{field}" for field in ("base", "offset", "limit", "enable")] + found
    return "{" + ", ".join(found) + "}" + (", rest" if Trait.VARIADIC in op.traits else "")

def operation(op):
    slots = ", ".join(f"static_cast<uint32_t>({a.name}_)" for a in op.attributes)
    return f"{{Op::{op.name}, {{{slots}}}}}"
%>\
% for op in OPS.values():
% if Trait.ALU in op.traits:
Value ${op.name}(${parameters(op)}) { return alu(Op::${op.name}, ${arguments(op)}${", element" if op.takes_type else ""}); }
% elif op.name not in BY_HAND and (Trait.CALLBACK in op.traits or not op.traits & (Trait.CONSTRUCT | Trait.JUMP)):
Value ${op.name}(${parameters(op)}) {
  return intrinsic(${operation(op)}, ${"type" if op.takes_type else "{}"}, ${arguments(op)});
}
% endif
% endfor
