// Issues a decoder's loads from global memory one step early, so that they arrive while the step before is
// decoded. The rest of the decoder stays in its place: it may read shared memory that the shader changes.
#include <algorithm>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/tensor.h"
#include "compiler/opt/effects.h"
#include "compiler/sm90/matrix/lookahead.h"
#include "compiler/sm90/matrix/lower.h"

namespace tessera::sm90 {
namespace {

using ir::Instr;
using ir::Op;
using ir::Value;

// The registers that one step's loads may hold while they wait.
constexpr uint32_t kMaxWords = 32;

bool may_change_buffers(const Instr* instr) {
  if (instr->has(ir::Attribute::orders)) return any(instr->orders() & ir::Orders::global);
  return opt::has_effect(instr) && instr->op != Op::sm90_copy && instr->has(ir::Attribute::space) &&
         instr->space() == ir::Space::global;
}

class Advancer {
 public:
  Advancer(ir::Shader& shader, const ProgramOrder& order, const SimpleLoop& loop)
      : b_(shader), order_(order), simple_(loop), loop_(loop.loop) {}

  bool run() {
    if (!find_steps()) return false;
    for (size_t step = 0; step < steps_.size(); ++step) {
      Instr* position = steps_[(step + steps_.size() - 1) % steps_.size()].start;
      b_.cursor = ir::Cursor::before(position);
      Lookahead ahead(b_, order_, loop_, loop_->params());
      for (Instr* load : steps_[step].loads) {
        Value early = issue(ahead, load, position, step == 0 ? 1 : 0);
        replacements_.emplace_back(load, step == 0 ? carry(load, early) : early);
      }
    }
    for (const auto& [load, value] : replacements_) load->replace_with(value);
    return !replacements_.empty();
  }

 private:
  // The instructions up to a tile's publication.
  struct Step {
    Instr* start;
    ir::Values loads = {};
    uint32_t words = 0;
  };

  bool find_steps() {
    const Lookahead ahead(b_, order_, loop_);
    auto can_compute = [&](Value value) { return ahead.can_compute(value); };
    Step step{loop_->region().first};
    for (Instr* instr : loop_->region()) {
      if (!jumps_out(instr) && (may_change_buffers(instr) || ir::any_inside(instr, &may_change_buffers)))
        return false;
      if (instr->op == Op::sm90_publish) steps_.push_back(std::exchange(step, {instr->next}));
      if (instr->op != Op::load || instr->space() != ir::Space::global || opt::has_effect(instr)) continue;
      step.words += (instr->type.bytes() + 3) / 4;
      if (step.words <= kMaxWords && std::ranges::all_of(instr->args(), can_compute))
        step.loads.push_back(instr);
    }
    return std::ranges::all_of(simple_.guards, can_compute, &opt::Guard::condition);
  }

  // It reads nothing unless the loop gets as far as the original.
  Value issue(Lookahead& ahead, const Instr* load, const Instr* from, uint32_t iteration) {
    Instr* copy = ahead.detached(load, iteration);
    copy->set_arg(ir::Role::enable,
                  cmat::both(b_, copy->arg(ir::Role::enable), ahead.reaches(simple_, from, load, iteration)));
    b_.cursor.region->insert_before(b_.cursor.position, copy);
    return copy;
  }

  // Hands a load to the next iteration, and issues the first iteration's before the loop.
  Value carry(const Instr* load, Value next) {
    const ir::Cursor inside = std::exchange(b_.cursor, ir::Cursor::before(loop_));
    Lookahead ahead(b_, order_, loop_, loop_->args());
    b_.shader.add_arg(loop_, issue(ahead, load, loop_, 0));
    b_.shader.add_arg(simple_.back_edge, next);
    b_.cursor = inside;
    return b_.shader.add_param(loop_, load->type);
  }

  ir::Builder b_;
  const ProgramOrder& order_;
  const SimpleLoop& simple_;
  Instr* loop_;
  std::vector<Step> steps_;
  std::vector<std::pair<Instr*, Value>> replacements_;
};

}  // namespace

bool advance_loads(ir::Shader& shader) {
  const ProgramOrder order = number_instructions(shader);
  auto is_barrier = [](const Instr* instr) { return instr->op == Op::barrier; };
  bool changed = false;
  ir::for_each(shader.body(), [&](Instr* instr) {
    if (instr->op != Op::loop || !ir::any_inside(instr, is_barrier)) return;
    if (const std::optional<SimpleLoop> loop = SimpleLoop::of(instr))
      changed |= Advancer(shader, order, *loop).run();
  });
  return changed;
}

}  // namespace tessera::sm90
