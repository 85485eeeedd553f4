<%!
import itertools

from compiler.opt.algebraic import RULES
from compiler.opt.pattern import Node, Variable, build, node_paths, orderings, tests

def root(rule):
    return rule.pattern.op

def result(term):
    return build(term) if isinstance(term, (Node, Variable)) else f"builder.literal(type, {build(term)})"

GROUPS = [(name, list(rules)) for name, rules in itertools.groupby(sorted(RULES, key=root), root)]
%>\
#include "compiler/opt/algebraic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "util/bits.h"

namespace tessera::opt {
namespace {

using namespace ir;

bool equals_real(const Instr* value, double number) {
  return value->is_constant() && value->bits() == float_bits(value->type.scalar, number);
}

% for name, rules in GROUPS:
Value rewrite_${name}([[maybe_unused]] Builder& builder, const Instr* instr) {
  const Value* args = instr->args().data();
  [[maybe_unused]] const Scalar type = instr->type.scalar;
% for rule in rules:
% for pattern in orderings(rule.pattern):
<%
    bound = {}
    matches = " && ".join(tests(pattern, "instr", bound, rule.forbidden))
%>\
  ${f"if ({matches}) " if matches else ""}{
    [[maybe_unused]] Value ${", ".join(f"{variable} = {path}" for variable, path in bound.items())};
% if rule.keeps_no_wrap:
    builder.mode = Mode::no_wrap & ${" & ".join(path + "->mode" for path in node_paths(pattern))};
% endif
    ${f"if ({rule.condition}) " if rule.condition else ""}return ${result(rule.replacement)};
  }
% endfor
% endfor
  return nullptr;
}

% endfor
}  // namespace

Value apply_algebraic_rules(Builder& builder, const Instr* instr) {
  switch (instr->op) {
% for name, _ in GROUPS:
    case Op::${name}: return rewrite_${name}(builder, instr);
% endfor
    default: return nullptr;
  }
}

}  // namespace tessera::opt
