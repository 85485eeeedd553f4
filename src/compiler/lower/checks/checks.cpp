// The order of the checks, and the counts of what really ran.
#include "compiler/lower/checks/checks.h"

#include <algorithm>
#include <cstddef>

#include "compiler/lower/checks/checker.h"

namespace tessera::checks {
namespace {

using namespace ir;

void add_to_header(Checker& checker, uint32_t field, Value amount, Value enable) {
  Builder& b = checker.b;
  b.if_then(enable, [&] {
    b.atomic(Scalar::i64, checker.in_buffer(field), b.u2u(Scalar::i64, amount), Op::iadd, Space::global,
             Scope::device);
  });
}

void count_dispatch(Checker& checker) {
  Builder& b = checker.b;
  checker.at_start();
  Value any_id = b.local_invocation_index();
  for (uint32_t axis = 0; axis < 3; ++axis) any_id = b.ior(any_id, b.workgroup_id(axis));
  add_to_header(checker, offsetof(ReportHeader, dispatches), b.i32(1), b.ieq(any_id, 0));
}

// The first invocation of each scope counts in a variable, and adds it to the total as it returns.
void count_matrix_operations(Checker& checker) {
  if (std::ranges::none_of(checker.original, is_joint_matrix_op)) return;
  Builder& b = checker.b;
  const Word count = checker.add_word(Space::local, 0);
  for (Instr* instr : checker.original) {
    if (is_joint_matrix_op(instr)) {
      checker.before(instr);
      Value is_first = b.ieq(cmat::invocation_in(b, matrix_type(instr).scope), 0);
      count.set(b.iadd(count.get(), b.select(is_first, b.i32(1), 0)));
    } else if (instr->is_break_to(b.shader.entry())) {
      checker.before(instr);
      add_to_header(checker, offsetof(ReportHeader, matrix_operations), count.get(), b.ine(count.get(), 0));
    }
  }
}

}  // namespace

bool before_optimizing(Shader& shader, ReportLayout* layout) {
  Checker checker(shader, *layout);
  count_dispatch(checker);
  for (Instr* instr : checker.original) {
    if (!instr->is(Trait::addressed)) continue;
    if (instr->space() == Space::local) check_bounds(checker, instr);
    // Read-only loads may be run where the shader would not have run them.
    if (instr->has(Attribute::access))
      instr->set_access(instr->access() & (Access::coherent | Access::ordered));
  }
  return true;
}

bool after_optimizing(Shader& shader, ReportLayout* layout, bool robust_buffers) {
  Checker checker(shader, *layout);
  check_convergence(checker);
  check_shared_accesses(checker);
  check_accumulators(checker);
  count_matrix_operations(checker);
  for (Instr* instr : checker.original) {
    if (!instr->is(Trait::addressed) || instr->space() == Space::local || is_report(instr)) continue;
    check_alignment(checker, instr);
    if (!robust_buffers || instr->arg(Role::limit)->op != Op::descriptor_read) check_bounds(checker, instr);
  }
  return true;
}

}  // namespace tessera::checks
