// Decides which constructs get a convergence barrier. The result is maximal reconvergence: lanes that enter
// a construct together and reach its end are together there.
#include "compiler/sm90/reconvergence.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {

using namespace ir;

bool merge_continues(Shader& shader) {
  const ValueMap<Values> jumps = find_jumps(shader);
  return rewrite(shader, [&](Builder& b, Instr* loop) -> Value {
    if (loop->op != Op::loop) return nullptr;
    Region& body = loop->region();
    auto is_early = [&](const Instr* jump) { return jump->op == Op::continue_ && jump != body.last; };
    if (std::ranges::none_of(jumps[loop], is_early)) return nullptr;

    b.cursor = Cursor::end_of(body);
    Instr* iteration = b.scope();
    iteration->region().splice_before(nullptr, body.first, iteration);
    for (Value param : loop->params()) shader.add_result(iteration, param->type);
    for (Instr* jump : jumps[loop]) {
      if (jump->op != Op::continue_) continue;
      jump->op = Op::break_;
      jump->set_target(iteration);
    }
    b.continue_(loop, iteration->results());
    return loop;
  });
}

Reconvergence::Reconvergence(const Shader& shader, const analysis::Uniformity& uniformity)
    : uniformity_(uniformity),
      jumps_(find_jumps(shader)),
      is_last_(shader),
      splits_(shader),
      needs_barrier_(shader) {
  is_last_[shader.entry()] = true;
  find_last(shader.body());
  for (const Instr* instr : shader.body()) find_splits(instr);
  place_barriers(shader.body(), false, false);
}

const Region* Reconvergence::exiting_arm(const Instr* branch) const {
  for (const Region& arm : branch->regions()) {
    if (branch->op == Op::if_ && arm.first == arm.last && exits(arm.last)) return &arm;
  }
  return nullptr;
}

void Reconvergence::find_last(const Region& region) {
  for (const Instr* instr : region) {
    if (!instr->is(Trait::construct)) continue;
    is_last_[instr] = instr->next == region.last && exits(region.last);
    for (const Region& inner : instr->regions()) find_last(inner);
  }
}

// Lanes that jump out of a construct that splits do so without the others, so its target splits too.
void Reconvergence::find_splits(const Instr* construct) {
  if (!construct->is(Trait::construct)) return;
  for (const Region& region : construct->regions()) {
    for (const Instr* instr : region) find_splits(instr);
  }
  bool splits = construct->op == Op::if_ && exiting_arm(construct) == nullptr &&
                !uniformity_.is_uniform(construct->arg(0));
  for (const Instr* jump : jumps_[construct]) {
    for (const Instr* inner = jump->parent->owner; inner != construct && !splits;
         inner = inner->parent->owner) {
      splits = splits_[inner];
    }
  }
  splits_[construct] = splits;
}

void Reconvergence::place_barriers(const Region& region, bool divergent, bool in_loop) {
  for (const Instr* instr : region) {
    if (!instr->is(Trait::construct)) continue;
    const auto breaks = std::ranges::count(jumps_[instr], Op::break_, &Instr::op);
    if (splits_[instr] && !is_last_[instr] && breaks > 0) {
      // A single break is taken by all its lanes at once, unless a loop repeats it. Even then, the outermost
      // split waits for lanes on their way to an exit, which may still read uniform registers.
      const Instr* only = jumps_[instr].front();
      bool repeats = instr->op == Op::loop;
      for (const Instr* inner = only->parent->owner; inner != instr; inner = inner->parent->owner) {
        repeats |= inner->op == Op::loop;
      }
      // The chip joins paths that reach the same place. So lanes must not start the next iteration, and catch
      // up with those of this one, while those still have an operation across lanes to do.
      repeats |=
          in_loop && any_inside(instr, [](const Instr* inner) { return inner->is(Trait::convergent); });
      const bool meets_later = instr->next->op == Op::break_ && needs_barrier_[instr->next->target()];
      needs_barrier_[instr] = !divergent || ((breaks > 1 || repeats) && !meets_later);
    }
    for (const Region& inner : instr->regions()) {
      place_barriers(inner, divergent || splits_[instr], in_loop || instr->op == Op::loop);
    }
  }
}

}  // namespace tessera::sm90
