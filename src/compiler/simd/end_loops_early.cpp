// A loop whose only work is under a condition that, once false, stays false ends at that point. This is how
// the late steps of a tree reduction, and code for invocation 0 alone, come to visit only the first slices.
#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/loops.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// Whether no lane's value is ever less than in the iteration before.
bool never_falls(const Instr* value, const Instr* loop) {
  if (!value->is_inside(loop)) return true;
  if (value->op == Op::param) {
    const Instr* next = loop->region().last->arg(value->index());
    return next->op == Op::iadd && next->arg(0) == value && any(next->mode & Mode::no_wrap);
  }
  if (value->op == Op::iadd)
    return any(value->mode & Mode::no_wrap) && never_falls(value->arg(0), loop) &&
           never_falls(value->arg(1), loop);
  const bool scales = value->op == Op::ushr || (value->op == Op::ishl && any(value->mode & Mode::no_wrap));
  return scales && value->arg(1)->is_constant() && never_falls(value->arg(0), loop);
}

// Whether a condition that has the value `outcome` keeps it in all later iterations.
bool stays(const Instr* condition, bool outcome, const Instr* loop) {
  if (!condition->is_inside(loop)) return true;
  auto operand_stays = [&](unsigned index) { return stays(condition->arg(index), outcome, loop); };
  auto rises_past = [&](unsigned rising, unsigned bound) {
    return never_falls(condition->arg(rising), loop) && !condition->arg(bound)->is_inside(loop);
  };
  switch (condition->op) {
    case Op::inot: return stays(condition->arg(0), !outcome, loop);
    case Op::any_lane: return operand_stays(0);
    case Op::iand:
    case Op::ior: return operand_stays(0) && operand_stays(1);
    case Op::ult: return outcome ? rises_past(1, 0) : rises_past(0, 1);
    case Op::uge: return outcome ? rises_past(0, 1) : rises_past(1, 0);
    case Op::ieq:
    case Op::ine:
      return outcome == (condition->op == Op::ine) && condition->arg(1)->equals(0) && rises_past(0, 1);
    default: return false;
  }
}

bool end_early(Instr* loop) {
  if (!loop->results().empty() || opt::only_continue(loop) == nullptr) return false;
  Instr* work = nullptr;
  for (Instr* instr : loop->region()) {
    auto matters = [&](const Instr* inner) {
      return opt::has_effect(inner) ||
             (inner->is(Trait::jump) && inner->target() != loop && !inner->target()->is_inside(loop));
    };
    if (!matters(instr) && !any_inside(instr, matters)) continue;
    if (work != nullptr || instr->op != Op::if_) return false;
    work = instr;
  }
  for (unsigned arm = 0; work != nullptr && work->results().empty() && arm < 2; ++arm) {
    Instr* idle = work->region(arm).first;
    if (!idle->is_break_to(work) || !stays(work->arg(0), arm == 0, loop)) continue;
    idle->set_target(loop);
    return true;
  }
  return false;
}

}  // namespace

bool end_loops_early(Shader& shader) {
  bool changed = false;
  for_each(shader.body(), [&](Instr* instr) { changed |= instr->op == Op::loop && end_early(instr); });
  return changed;
}

}  // namespace tessera::simd
