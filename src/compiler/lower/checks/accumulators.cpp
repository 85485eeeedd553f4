// Finds multiplies whose f16 sums become infinite although their operands were finite.
#include "compiler/lower/checks/checker.h"

namespace tessera::checks {
namespace {

using namespace ir;

// Among this invocation's elements.
Value has_special(Builder& b, Value matrix) {
  const auto step = [&](Value index, ValueSpan so_far) {
    Value element = b.f2f(Scalar::f32, b.cmat_extract(matrix->type.scalar, matrix, index));
    Value is_special = b.uge(b.iand(b.bitcast(Scalar::i32, element), 0x7fffffff), 0x7f800000);
    return Values{b.ior(so_far[0], is_special)};
  };
  return b.for_range(0, b.cmat_length(matrix), 1, {b.boolean(false)}, step, Unroll::never)[0];
}

Value any_in_scope(Checker& checker, Value condition, Scope scope) {
  Builder& b = checker.b;
  if (scope == Scope::subgroup) return b.vote_any(condition);
  // Once set it stays so, which can only hide a later overflow in this workgroup.
  const Word seen = checker.add_word(Space::shared, 0);
  b.if_then(condition, [&] { seen.set(1); });
  b.barrier(Scope::workgroup, Orders::shared);
  return b.ine(seen.get(), 0);
}

}  // namespace

void check_accumulators(Checker& checker) {
  Builder& b = checker.b;
  for (Instr* instr : checker.original) {
    if (instr->op != Op::cmat_muladd || instr->type.scalar != Scalar::f16) continue;
    checker.before(instr);
    Value was_special = b.boolean(false);
    for (Value operand : instr->args()) was_special = b.ior(was_special, has_special(b, operand));
    was_special = any_in_scope(checker, was_special, instr->type.scope);
    checker.after(instr);
    checker.report_if(b.iand(has_special(b, instr), b.inot(was_special)), instr, Fault::overflow,
                      "takes its f16 accumulator past 65504");
  }
}

}  // namespace tessera::checks
