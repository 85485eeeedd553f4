// Turns `while (test) body` into `if (test) do body while (test)`.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/loops.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// The test is copied twice.
constexpr unsigned kMaxTestSize = 8;

// The guard that the loop starts with, after a little arithmetic, if there is work after it.
std::optional<Guard> first_test(const Instr* loop) {
  Instr* instr = loop->region().first;
  for (unsigned size = 0; size < kMaxTestSize && can_speculate(instr); ++size) instr = instr->next;
  const std::optional<Guard> guard = as_guard(instr);
  if (!guard || guard->exit().first != guard->jump() || !guard->jump()->is_break_to(loop))
    return std::nullopt;
  return instr->next->is(Trait::jump) ? std::nullopt : guard;
}

}  // namespace

bool rotate_loops(Shader& shader) {
  Builder b(shader);
  Cloner cloner(b);
  // What the test computes stays at the top too, for the body.
  auto copy_test = [&](Instr* loop, const Guard& guard, ValueSpan params, Instr* exit) {
    for (Value param : loop->params()) cloner.map(param, params[param->index()]);
    cloner.map(loop, exit);
    for (const Instr* instr = loop->region().first; instr != guard.branch; instr = instr->next)
      cloner.clone(instr);
    cloner.clone(guard.branch);
  };
  return rewrite(shader, [&](Builder&, Instr* loop) -> Value {
    if (loop->op != Op::loop ||
        !std::ranges::all_of(loop->params(), [](Value param) { return param->type.is_scalar(); }))
      return nullptr;
    const std::optional<Guard> guard = first_test(loop);
    Instr* next = guard ? only_continue(loop) : nullptr;
    if (next == nullptr) return nullptr;

    b.stand_in_for(next);
    copy_test(loop, *guard, next->args(), loop);

    b.stand_in_for(loop);
    Instr* outer = b.scope();
    shader.set_results(outer, loop->results());
    shader.set_results(loop, {});
    for (Value result : outer->results()) shader.add_result(loop, result->type);
    b.cursor = Cursor::end_of(outer->region());
    copy_test(loop, *guard, loop->args(), outer);
    guard->branch->remove();
    loop->remove();
    outer->region().insert_before(nullptr, loop);
    b.break_(outer, loop->results());
    return loop;
  });
}

}  // namespace tessera::opt
