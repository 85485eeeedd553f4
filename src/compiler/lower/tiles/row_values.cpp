#include "compiler/lower/tiles/row_values.h"

#include <utility>

#include "compiler/ir/walk.h"

namespace tessera::tiles {

using namespace ir;

ValueMap<bool> find_row_values(const Shader& shader, uint32_t lanes,
                               FunctionRef<bool(const Instr*)> is_parallel) {
  const ValueMap<uint32_t> uses = count_uses(shader);
  // Everything starts as such a matrix, and each that turns out not to be takes those that need it along.
  ValueMap<bool> is_per_row(shader, true);
  ValueMap<Values> dependents(shader);
  Values refuted;
  auto tie = [&](Value a, Value b) {
    if (!a->type.is_cmat()) return;
    dependents[a].push_back(b);
    dependents[b].push_back(a);
  };
  auto qualifies = [&](Value instr) {
    if (instr->type.rows % lanes != 0 || instr->type.columns % lanes != 0) return false;
    if (instr->op == Op::cmat_reduce) {
      return any(instr->reduction() & Reduction::row) && instr->arg(0)->type.columns % lanes == 0;
    }
    if (instr->op == Op::cmat_muladd) {
      // A product with a constant matrix is a row sum.
      dependents[instr->arg(Role::c)].push_back(instr);
      const Instr* right = instr->arg(Role::b);
      return right->op == Op::cmat_construct && is_parallel(right) && is_float(instr->type.scalar) &&
             right->type.rows % lanes == 0;
    }
    for (Value arg : instr->args()) {
      if (arg->type.is_cmat()) dependents[arg].push_back(instr);
    }
    return is_parallel(instr) && (instr->op != Op::cmat_map || uses[instr->param(1)] == 0);
  };

  for_each(shader.body(), [&](Instr* instr) {
    if (!instr->type.is_cmat() || !qualifies(instr)) refuted.push_back(instr);
    if (instr->op == Op::cmat_insert) tie(instr->arg(0), instr);
    if (instr->op != Op::loop && !instr->is(Trait::jump)) return;
    const Instr* construct = instr->op == Op::loop ? instr : instr->target();
    for (Value receiver : instr->op == Op::break_ ? construct->results() : construct->params()) {
      tie(instr->arg(receiver->index()), receiver);
    }
  });
  while (!refuted.empty()) {
    Value value = refuted.back();
    refuted.pop_back();
    if (std::exchange(is_per_row[value], false)) {
      refuted.insert(refuted.end(), dependents[value].begin(), dependents[value].end());
    }
  }
  return is_per_row;
}

}  // namespace tessera::tiles
