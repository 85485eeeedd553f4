<%!
from compiler.ir.ops import ATTRIBUTES, OPS

def kind(attribute):
    if attribute.names:
        return "mask" if attribute.is_mask else "choice"
    return "op" if attribute.cpp_type == "Op" else "number"

def slots(op):
    return ",".join(str(op.attributes.index(a)) if a in op.attributes else "-1" for a in ATTRIBUTES.values())
%>\
#include "compiler/ir/ops.h"

namespace tessera::ir {
namespace {

% for attribute in ATTRIBUTES.values():
% if attribute.names:
constexpr std::string_view ${attribute.name}_names[] = {${", ".join(f'"{name}"' for name in attribute.names)}};
% endif
% endfor

% for op in OPS.values():
% if op.operands:
constexpr OperandInfo ${op.name}_operands[] = {${", ".join(f"{{Role::{o.name}, Constraint::{o.constraint}}}" for o in op.operands)}};
% endif
% if op.attributes:
constexpr Attribute ${op.name}_attributes[] = {${", ".join(f"Attribute::{a.name}" for a in op.attributes)}};
% endif
% endfor

}  // namespace

const AttributeInfo kAttributeInfo[] = {
% for attribute in ATTRIBUTES.values():
    {"${attribute.name}", AttributeInfo::Kind::${kind(attribute)}, ${attribute.name + "_names" if attribute.names else "{}"}},
% endfor
};

const OpInfo kOpInfo[] = {
% for op in OPS.values():
    {"${op.name}", Trait{${op.traits.value}}, Constraint::${op.result}, ${op.regions},
     ${op.name + "_operands" if op.operands else "{}"}, ${op.name + "_attributes" if op.attributes else "{}"},
     {${slots(op)}}},
% endfor
};

}  // namespace tessera::ir
