// Flattens short ifs. That saves the branch and its barrier, and above all lets the loads of neighbouring
// ifs be in flight together.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

// In instructions, which run even when no lane wants them. A load from global memory is worth many.
constexpr unsigned kBudget = 12, kBudgetWithLoads = 32, kExpensive = 4;

bool is_access(const Instr* instr) {
  return instr->op == Op::load || instr->op == Op::store || instr->op == Op::atomic;
}

bool is_worth_flattening(const Instr* branch) {
  size_t cost = branch->results().size();
  bool loads = false;
  for (const Region& arm : branch->regions()) {
    if (!arm.last->is_break_to(branch)) return false;
    for (const Instr* instr = arm.first; instr != arm.last; instr = instr->next) {
      if (!is_access(instr) && !opt::can_speculate(instr)) return false;
      const bool is_free = instr->op == Op::vec || instr->op == Op::extract || instr->op == Op::bitcast;
      cost += is_free ? 0 : instr->is(Trait::expensive) ? kExpensive : 1;
      loads |= instr->op == Op::load && instr->space() == Space::global;
    }
  }
  // Lanes that skip the last thing in a kernel can exit instead.
  const bool is_last = branch->next->op == Op::break_ && branch->next->target()->op == Op::function;
  return !is_last && cost <= (loads ? kBudgetWithLoads : kBudget) &&
         std::ranges::all_of(branch->results(), [](Value result) { return result->type.is_scalar(); });
}

// Whether the value is zero wherever `enable` is false.
bool is_zero_unless(const Instr* value, const Instr* enable) {
  switch (value->op) {
    case Op::load: {
      const Instr* own = value->address().enable;
      return own == enable || (own->op == Op::iand && (own->arg(0) == enable || own->arg(1) == enable));
    }
    case Op::extract:
    case Op::bitcast:
    case Op::u2u:
    case Op::i2i:
    case Op::f2f: return is_zero_unless(value->arg(0), enable);
    default: return false;
  }
}

void flatten(Builder& b, Instr* branch) {
  const Value conditions[] = {branch->arg(0), b.inot(branch->arg(0))};
  for (unsigned side = 0; side < 2; ++side) {
    const Region& arm = branch->region(side);
    while (arm.first != arm.last) {
      Instr* instr = arm.first;
      // That it does not wrap may have followed from the condition.
      instr->mode = instr->mode & (Mode::exact | Mode::keep_specials);
      if (is_access(instr) && !opt::can_speculate(instr)) {
        instr->set_arg(Role::enable, b.iand(instr->address().enable, conditions[side]));
      }
      instr->remove();
      branch->parent->insert_before(branch, instr);
    }
  }
  for (Value result : branch->results()) {
    const Value yes = branch->region(0).last->arg(result->index()),
                no = branch->region(1).last->arg(result->index());
    if (no->equals(0) && is_zero_unless(yes, conditions[0])) {
      result->replace_with(yes);
    } else if (yes->equals(0) && is_zero_unless(no, conditions[1])) {
      result->replace_with(no);
    } else {
      result->replace_with(b.select(conditions[0], yes, no));
    }
  }
}

}  // namespace

bool predicate_branches(Shader& shader) {
  return rewrite(shader, [](Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::if_ || !is_worth_flattening(instr)) return nullptr;
    flatten(b, instr);
    return b.undef();
  });
}

}  // namespace tessera::sm90
