// Shaders share out work as `for (i = local_id; i < 1024; i += 256)`. The range of the first value settles
// the trip count there, and a counter from 0 makes the loop uniform, and one that can be unrolled.
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/opt/loops.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// The parameter becomes its first value plus a new one that counts from 0.
void count_from_zero(Builder& b, Instr* loop, const Guard& guard, const Counter& counter, uint32_t passes) {
  const unsigned index = counter.param->index();
  Values params(loop->params().begin(), loop->params().end());
  Value count = params[index] = b.shader.create(*counter.param, Scalar::i32, {});
  b.shader.set_params(loop, params);
  b.cursor = Cursor::start_of(loop->region());
  counter.param->replace_with(b.iadd(loop->arg(index), count));
  loop->set_arg(index, b.i32(0));
  b.stand_in_for(loop->region().last);
  loop->region().last->set_arg(index, b.iadd(count, counter.step));
  b.stand_in_for(guard.branch);
  const uint32_t end = passes * counter.step;
  guard.branch->set_arg(0, guard.leaves_on ? b.uge(count, end) : b.ult(count, end));
}

}  // namespace

bool count_trips(Shader& shader) {
  std::optional<analysis::ValueRanges> ranges;
  return rewrite(shader, [&](Builder& b, Instr* loop) -> Value {
    if (loop->op != Op::loop || only_continue(loop) == nullptr) return nullptr;
    for (Instr* instr : loop->region()) {
      const std::optional<Guard> guard = as_guard(instr);
      const std::optional<Counter> counter = guard ? as_counter(*guard) : std::nullopt;
      if (!counter || !counter->bound->is_constant() || guard->jump()->target()->is_inside(loop)) continue;
      const Instr* initial = loop->arg(counter->param->index());
      if (initial->is_constant()) continue;
      if (!ranges) ranges.emplace(shader);
      const analysis::Range range = (*ranges)[initial];
      const std::optional<uint32_t> most = counter->passes(static_cast<uint32_t>(range.min));
      if (!most || most != counter->passes(static_cast<uint32_t>(range.max))) continue;
      count_from_zero(b, loop, *guard, *counter, *most);
      return loop;
    }
    return nullptr;
  });
}

}  // namespace tessera::opt
