// Finds barriers and matrix operations that only part of their scope reaches, or whose operands differ in it.
#include <algorithm>

#include "compiler/analysis/uniformity.h"
#include "compiler/lower/checks/checker.h"
#include "util/text.h"

namespace tessera::checks {
namespace {

using namespace ir;
using analysis::Level;

const char* scope_name(Scope scope) { return scope == Scope::subgroup ? "subgroup" : "workgroup"; }

void synchronize(Builder& b) { b.barrier(Scope::workgroup, Orders::shared); }

// How many invocations of the scope are here. For a workgroup the count runs on from earlier visits.
Value count_arrivals(Checker& checker, Scope scope) {
  Builder& b = checker.b;
  if (scope == Scope::subgroup) return b.active_count();
  const Word arrivals = checker.add_word(Space::shared, 0);
  Value count = b.active_count();
  b.if_then(b.elect(), [&] {
    b.atomic(Scalar::i32, b.address_of(arrivals.variable), count, Op::iadd, Space::shared, Scope::workgroup);
  });
  synchronize(b);
  Value total = arrivals.get();
  synchronize(b);
  return total;
}

void check_arrivals(Checker& checker, const Instr* instr, Scope scope) {
  Builder& b = checker.b;
  const uint32_t invocations = b.shader.invocations(scope);
  Value rest = b.umod(count_arrivals(checker, scope), invocations);
  checker.report_if(
      b.ine(rest, 0), instr, Fault::non_uniform,
      concat("is reached by only {0} of its ", scope_name(scope), "'s ", invocations, " invocations"),
      {rest});
}

Value differs_in_scope(Checker& checker, Value value, Scope scope) {
  Builder& b = checker.b;
  if (scope == Scope::subgroup) return b.ine(value, b.read_first(value));
  const Word sample = checker.add_word(Space::shared, 0);
  sample.set(value);
  synchronize(b);
  Value differs = b.ine(sample.get(), value);
  synchronize(b);
  return differs;
}

// Compares one hash of the operands that are not known to agree.
void check_operands(Checker& checker, const analysis::Uniformity& uniformity, const Instr* access,
                    Scope scope) {
  Builder& b = checker.b;
  Value hash = b.i32(0);
  for (Value operand : access->args()) {
    if (operand->type.is_cmat() || !is_integer(operand->type.scalar)) continue;
    if (uniformity.level(operand) >= analysis::level_of(scope)) continue;
    for (Value part : b.components(operand))
      hash = b.iadd(b.imul(hash, 0x9e3779b1), b.u2u(Scalar::i32, part));
  }
  if (hash->is_constant()) return;
  checker.report_if(
      differs_in_scope(checker, hash, scope), access, Fault::non_uniform,
      concat("in ", checker.memory_name(access),
             " has a pointer, a stride or a layout that differs across its ", scope_name(scope)));
}

}  // namespace

void check_convergence(Checker& checker) {
  const Shader& shader = checker.b.shader;
  const analysis::Uniformity uniformity(shader);
  // The analysis leaves out invocations that have returned, and those that a last subgroup lacks.
  Level complete = Level::workgroup;
  const bool has_partial_subgroup = shader.invocations() % shader.subgroup_size != 0;

  for (Instr* instr : checker.original) {
    if (instr->is_break_to(shader.entry())) complete = std::min(complete, uniformity.level(instr));
  }
  for (Instr* instr : checker.original) {
    // A subgroup barrier waits only for the active invocations.
    const bool is_barrier = instr->op == Op::barrier && instr->scope() >= Scope::workgroup;
    if (!is_barrier && !is_joint_matrix_op(instr)) continue;
    const Scope scope = is_barrier ? Scope::workgroup : matrix_type(instr).scope;
    checker.before(instr);
    if (std::min(complete, uniformity.convergence(instr)) < analysis::level_of(scope) ||
        (scope == Scope::subgroup && has_partial_subgroup)) {
      check_arrivals(checker, instr, scope);
    }
    if (instr->is(Trait::addressed)) check_operands(checker, uniformity, instr, scope);
  }
}

}  // namespace tessera::checks
