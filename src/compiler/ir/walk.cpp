#include "compiler/ir/walk.h"

#include <utility>

namespace tessera::ir {

void for_each(const Region& region, FunctionRef<void(Instr*)> visit) {
  for (Instr* instr : region) {
    visit(instr);
    if (instr->is(Trait::construct) && instr->parent != nullptr) for_each_inside(instr, visit);
  }
}

void for_each_inside(const Instr* construct, FunctionRef<void(Instr*)> visit) {
  for (const Region& region : construct->regions()) for_each(region, visit);
}

bool any_of(const Region& region, FunctionRef<bool(const Instr*)> test) {
  for (const Instr* instr : region) {
    if (test(instr) || (instr->is(Trait::construct) && any_inside(instr, test))) return true;
  }
  return false;
}

bool any_inside(const Instr* construct, FunctionRef<bool(const Instr*)> test) {
  for (const Region& region : construct->regions()) {
    if (any_of(region, test)) return true;
  }
  return false;
}

bool rewrite(Shader& shader, Rule rule, Revisit revisit) {
  bool changed = false;
  for (Instr* function : shader.functions) changed |= rewrite(shader, function->region(), rule, revisit);
  return changed;
}

bool rewrite(Shader& shader, Region& region, Rule rule, Revisit revisit) {
  Builder b(shader);
  bool changed = false;
  for (Instr* instr = region.first; instr != nullptr;) {
    if (instr->is(Trait::construct)) {
      for (Region& inner : instr->regions()) changed |= rewrite(shader, inner, rule, revisit);
    }
    Instr* const before = instr->prev;
    Instr* next = instr->next;
    b.stand_in_for(instr);
    if (Value replacement = rule(b, instr)) {
      changed = true;
      if (replacement != instr) {
        instr->replace_with(replacement);
        if (revisit == Revisit::yes) next = before ? before->next : region.first;
      }
    }
    instr = next;
  }
  return changed;
}

ValueMap<uint32_t> count_uses(const Shader& shader) {
  ValueMap<uint32_t> uses(shader);
  for (const Instr* function : shader.functions) {
    for_each_inside(function, [&](Instr* instr) {
      for (Value arg : instr->args()) ++uses[arg];
    });
  }
  return uses;
}

ValueMap<Values> find_jumps(const Shader& shader) {
  ValueMap<Values> jumps(shader);
  for (const Instr* function : shader.functions) {
    for_each_inside(function, [&](Instr* instr) {
      if (instr->is(Trait::jump)) jumps[instr->target()].push_back(instr);
    });
  }
  return jumps;
}

Value Cloner::operator[](Value original) const {
  Value copy = copies_[original];
  return copy ? copy->current() : original;
}

Value Cloner::clone(const Instr* instr) {
  args_.clear();
  for (Value arg : instr->args()) args_.push_back((*this)[arg]);
  const Mode outer_mode = std::exchange(b_.mode, instr->mode);
  const uint32_t outer_location = std::exchange(b_.location, instr->location);
  Value copy = instr->is(Trait::alu)      ? b_.alu(instr->op, args_, instr->type.scalar)
               : instr->op == Op::extract ? b_.extract(args_[0], instr->index())
                                          : b_.emit(*instr, instr->type, args_);
  b_.mode = outer_mode;
  b_.location = outer_location;
  map(instr, copy);

  if (instr->is(Trait::jump)) copy->set_target((*this)[instr->target()]);
  if (!instr->is(Trait::construct)) return copy;
  for (Value param : instr->params()) map(param, b_.shader.add_param(copy, param->type));
  for (Value result : instr->results()) map(result, b_.shader.add_result(copy, result->type));
  const Cursor outer = b_.cursor;
  for (unsigned i = 0; i < instr->regions().size(); ++i) {
    b_.cursor = Cursor::end_of(copy->region(i));
    for (const Instr* inner : instr->region(i)) clone(inner);
  }
  b_.cursor = outer;
  return copy;
}

Values Cloner::inline_region(const Instr* construct, ValueSpan args) {
  for (unsigned i = 0; i < args.size(); ++i) map(construct->param(i), args[i]);
  const Region& region = construct->region();
  const bool leaves_early = any_of(
      region, [&](const Instr* instr) { return instr->is_break_to(construct) && instr != region.last; });
  Values values;
  if (!leaves_early && region.last->is_break_to(construct)) {
    for (const Instr* instr = region.first; instr != region.last; instr = instr->next) clone(instr);
    for (Value value : region.last->args()) values.push_back((*this)[value]);
    return values;
  }
  Instr* scope = b_.scope();
  map(construct, scope);
  if (construct->is(Trait::callback)) values.push_back(b_.shader.add_result(scope, construct->type.scalar));
  for (Value result : construct->results()) values.push_back(b_.shader.add_result(scope, result->type));
  b_.fill(scope->region(), [&] {
    for (const Instr* instr : region) clone(instr);
    return Values{};
  });
  map(construct, nullptr);
  return values;
}

}  // namespace tessera::ir
