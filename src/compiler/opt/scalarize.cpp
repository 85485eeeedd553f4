// Splits vector arithmetic and the vectors that cross constructs into scalars.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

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

// 0 for a value that stays whole.
unsigned part_count(Value value, Form form) {
  const Type type = value->type;
  return type.form != form || type.is_scalar() ? 0 : type.is_matrix() ? type.columns : type.rows;
}

bool any_splits(ValueSpan values, Form form) {
  return std::ranges::any_of(values, [&](Value value) { return part_count(value, form) != 0; });
}

void split_args(Builder& b, Instr* instr, Form form) {
  Values parts;
  for (Value arg : instr->args()) {
    if (part_count(arg, form) == 0) parts.push_back(arg);
    for (unsigned i = 0; i < part_count(arg, form); ++i) parts.push_back(b.extract(arg, i));
  }
  b.shader.set_args(instr, parts);
}

// Returns the parameters or results with each one split, and rebuilds the wholes at the cursor.
Values split_definitions(Builder& b, ValueSpan values, Form form) {
  Values parts;
  for (Value value : values) {
    const unsigned count = part_count(value, form);
    if (count == 0) {
      parts.push_back(value);
      continue;
    }
    const Type type = value->type;
    const Type part(type.scalar, type.is_matrix() ? type.rows : 1);
    for (unsigned i = 0; i < count; ++i) parts.push_back(b.shader.create(*value, part, {}));
    const ValueSpan own = ValueSpan(parts).last(count);
    value->replace_with(type.is_matrix() ? b.matrix(type, own) : b.vec(own));
  }
  return parts;
}

bool split_region(Builder& b, Region& region, Form form) {
  bool changed = false;
  for (Instr* instr : region) {
    b.stand_in_for(instr);
    if (form == Form::vector && instr->is(Trait::alu) && instr->type.is_vector()) {
      instr->replace_with(split_alu(b, instr));
      changed = true;
    } else if ((instr->is(Trait::jump) || instr->op == Op::loop) && any_splits(instr->args(), form)) {
      split_args(b, instr, form);
      changed = true;
    }
    if (!instr->is(Trait::construct)) continue;
    if (any_splits(instr->params(), form)) {
      b.cursor = Cursor::start_of(instr->region());
      b.shader.set_params(instr, split_definitions(b, instr->params(), form));
    }
    if (any_splits(instr->results(), form)) {
      b.cursor = Cursor::after(instr);
      b.shader.set_results(instr, split_definitions(b, instr->results(), form));
    }
    for (Region& inner : instr->regions()) changed |= split_region(b, inner, form);
  }
  return changed;
}

}  // namespace

bool scalarize(Shader& shader) {
  Builder b(shader);
  return split_region(b, shader.body(), Form::vector);
}

bool split_carried_matrices(Shader& shader) {
  Builder b(shader);
  return split_region(b, shader.body(), Form::matrix);
}

}  // namespace tessera::opt
