// Splits vector arithmetic and the vectors that cross constructs into scalars.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

bool has_vector(ValueSpan values) {
  return std::ranges::any_of(values, [](Value value) { return value->type.is_vector(); });
}

Value split_alu(Builder& b, const Instr* instr) {
  b.mode = instr->mode;
  Values components(instr->type.rows);
  Value args[4];
  for (unsigned component = 0; component < components.size(); ++component) {
    for (unsigned i = 0; i < instr->arg_count(); ++i) args[i] = b.extract(instr->arg(i), component);
    components[component] = b.alu(instr->op, ValueSpan(args, instr->arg_count()), instr->type.scalar);
  }
  return b.vec(components);
}

void split_args(Builder& b, Instr* instr) {
  Values scalars;
  for (Value arg : instr->args()) {
    if (!arg->type.is_vector()) scalars.push_back(arg);
    for (unsigned i = 0; arg->type.is_vector() && i < arg->type.rows; ++i) scalars.push_back(b.extract(arg, i));
  }
  b.shader.set_args(instr, scalars);
}

// Returns the parameters or results with each vector split, and rebuilds the vectors at the cursor.
Values split_definitions(Builder& b, ValueSpan values) {
  Values scalars;
  for (Value value : values) {
    if (!value->type.is_vector()) {
      scalars.push_back(value);
      continue;
    }
    for (unsigned i = 0; i < value->type.rows; ++i) scalars.push_back(b.shader.create(*value, value->type.scalar, {}));
    value->replace_with(b.vec(ValueSpan(scalars).last(value->type.rows)));
  }
  return scalars;
}

bool split_region(Builder& b, Region& region) {
  bool changed = false;
  for (Instr* instr : region) {
    b.stand_in_for(instr);
    if (instr->is(Trait::alu) && instr->type.is_vector()) {
      instr->replace_with(split_alu(b, instr));
      changed = true;
    } else if ((instr->is(Trait::jump) || instr->op == Op::loop) && has_vector(instr->args())) {
      split_args(b, instr);
      changed = true;
    }
    if (!instr->is(Trait::construct)) continue;
    if (has_vector(instr->params())) {
      b.cursor = Cursor::start_of(instr->region());
      b.shader.set_params(instr, split_definitions(b, instr->params()));
    }
    if (has_vector(instr->results())) {
      b.cursor = Cursor::after(instr);
      b.shader.set_results(instr, split_definitions(b, instr->results()));
    }
    for (Region& inner : instr->regions()) changed |= split_region(b, inner);
  }
  return changed;
}

}  // namespace

bool scalarize(Shader& shader) {
  Builder b(shader);
  return split_region(b, shader.body());
}

}  // namespace tessera::opt
