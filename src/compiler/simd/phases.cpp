#include "compiler/simd/phases.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"

namespace tessera::simd {

using namespace ir;

namespace {

// In instructions. Anything dearer is stored.
constexpr uint32_t kMaxRecomputed = 4;
constexpr uint32_t kNotRecomputed = 255;

}  // namespace

PhasePlan::PhasePlan(Shader& shader, const Capabilities& caps)
    : lockstep(find_lockstep(shader, caps.lanes, [](const Instr*, Level) { return true; })),
      uniformity(shader, {.lanes = caps.lanes}),
      homes(shader, caps.lanes),
      caps_(caps),
      slices_(shader.invocations() / caps.lanes),
      subgroup_slices_(shader.subgroup_size / caps.lanes),
      phase_of_(shader, kOutside),
      passage_(shader, Passage::visible),
      cost_(shader, kNotRecomputed) {
  if (slices_ > 1) visit(shader.body());
  homes.allocate(uniformity);
}

bool PhasePlan::spans_phase(const Instr* instr) {
  return instr->op == Op::workgroup_any ||
         (instr->op == Op::first_where && instr->scope() >= Scope::workgroup);
}

ValueSpan PhasePlan::receivers(const Instr* instr) {
  if (instr->op == Op::loop) return instr->params();
  return instr->op == Op::break_ ? instr->target()->results() : instr->target()->params();
}

void PhasePlan::open_phase() {
  if (current_ != kOutside) return;
  current_ = static_cast<int32_t>(phases.size());
  phases.emplace_back();
}

void PhasePlan::close_phase() {
  current_ = kOutside;
  written_bases_.clear();
  writes_global_ = false;
  hoisted_ = 0;
}

void PhasePlan::visit(const Region& region) {
  for (Instr* instr : region) {
    homes.advance();
    if (instr->prev != nullptr && spans_phase(instr->prev) && !spans_phase(instr)) close_phase();
    if (instr->is(Trait::jump) || (lockstep[instr] == Level::workgroup && !spans_phase(instr))) {
      visit_synchronizing(instr);
    } else if (runs_once(instr)) {
      use_operands(instr);
      once.push_back(instr);
    } else {
      add_to_phase(instr);
    }
  }
}

void PhasePlan::visit_synchronizing(Instr* instr) {
  once.push_back(instr);
  if (instr->is(Trait::jump)) return feed(instr);
  if (instr->op == Op::loop) feed(instr);
  close_phase();
  if (instr->op == Op::barrier || instr->op == Op::collective) return use_operands(instr);
  if (instr->op == Op::if_) use(instr->arg(0));
  visit_construct(instr);
}

// What differs between slices is passed in homes, by the end of a phase.
void PhasePlan::feed(Instr* instr) {
  const ValueSpan targets = receivers(instr);
  auto needs_home = [&](const Instr* receiver) { return uniformity.level(receiver) < Level::workgroup; };
  if (std::ranges::any_of(targets, needs_home)) {
    open_phase();
    phases.back().feeds = instr;
  }
  close_phase();
  for (unsigned i = 0; i < targets.size(); ++i) {
    use(instr->arg(i));
    if (!needs_home(targets[i])) continue;
    passage_[targets[i]] = Passage::stored;
    phase_of_[targets[i]] = kReceiver;
    if (passage_[instr->arg(i)] == Passage::stored) homes.prefer_same(instr->arg(i), targets[i], instr->op);
  }
}

void PhasePlan::visit_construct(Instr* construct) {
  auto define = [&](ValueSpan values) {
    homes.advance();
    for (Value value : values) {
      if (passage_[value] != Passage::stored) continue;
      homes.define(value);
      homes.need(value);
    }
  };
  if (construct->op == Op::loop) homes.enter_loop();
  define(construct->params());
  for (const Region& region : construct->regions()) visit(region);
  if (construct->op == Op::loop) homes.leave_loop();
  define(construct->results());
}

void PhasePlan::add_to_phase(Instr* instr) {
  open_phase();
  use_operands(instr);
  Phase& phase = phases.back();
  phase.instrs.push_back(instr);
  if (lockstep[instr] == Level::subgroup && phase.slices == 1) phase.slices = subgroup_slices_;
  cost_[instr] = std::min(recomputing_cost(instr), kNotRecomputed);
  note_effects(instr);
  phase_of_[instr] = current_;
  homes.define(instr);
  if (!instr->is(Trait::construct)) return;
  for_each_inside(instr, [&](const Instr* inner) { note_effects(inner); });
  for (Value result : instr->results()) {
    phase_of_[result] = current_;
    homes.define(result);
  }
}

void PhasePlan::note_effects(const Instr* instr) {
  if (instr->op == Op::interleave) {
    phases.back().slices = std::min(phases.back().slices, instr->slices());
    return;
  }
  if (!opt::has_effect(instr) || instr->op == Op::unlikely) return;
  const bool is_addressed = instr->is(Trait::addressed);
  writes_global_ |= !is_addressed || instr->space() == Space::global;
  if (is_addressed && instr->space() != Space::shared) return;
  Value base = is_addressed && instr->arg(Role::base)->is_constant() ? instr->arg(Role::base) : nullptr;
  if (std::ranges::count(written_bases_, base) == 0) written_bases_.push_back(base);
}

// Each shared variable has a base of its own.
bool PhasePlan::may_be_overwritten(const Instr* load) const {
  if (opt::is_timeless(load)) return false;
  if (load->space() != Space::shared) return writes_global_;
  const Instr* base = load->arg(Role::base);
  return std::ranges::any_of(written_bases_,
                             [&](Value other) { return !other || other == base || !base->is_constant(); });
}

// A store later in the phase could be seen by another slice's load only through a race.
bool PhasePlan::is_same_for_all_slices(const Instr* instr) const {
  if (instr->op == Op::load) {
    if (opt::has_access(instr, Access::ordered | Access::coherent) || may_be_overwritten(instr)) return false;
  } else if (instr->op == Op::slice_start || is_cross_lane(instr) ||
             instr->is(Trait::reads | Trait::writes)) {
    return false;
  }
  return std::ranges::all_of(instr->args(), [&](const Instr* arg) {
    const int32_t phase = phase_of_[arg];
    return phase == kOutside || (phase != current_ && uniformity.level(arg) == Level::workgroup);
  });
}

bool PhasePlan::runs_once(const Instr* instr) {
  if (instr->op == Op::fence) return current_ == kOutside;
  auto differs = [&](const Instr* inner) { return !is_same_for_all_slices(inner); };
  if (differs(instr) || any_inside(instr, differs)) return false;
  if (instr->op != Op::load || instr->space() == Space::argument) return true;
  // Past what the registers hold, a load in each slice is no dearer than a reload.
  const bool is_vector = !uniformity.is_uniform(instr) || is_float(instr->type.scalar);
  if (!is_vector) return true;
  hoisted_ += instr->type.components();
  return (slices_ > 2 || uniformity.is_uniform(instr)) && hoisted_ <= caps_.vector_registers * 5 / 8;
}

uint32_t PhasePlan::recomputing_cost(const Instr* instr) const {
  if (instr->op == Op::slice_start || instr->op == Op::vec) return 0;
  if (!instr->is(Trait::alu) || instr->is(Trait::expensive) || is_float(instr->source_type().scalar))
    return kNotRecomputed;
  // These are free in an address, and must be recomputed for an access to know its shape.
  const bool is_displaced =
      instr->op == Op::iadd && instr->arg(1)->is_constant() && uniformity.is_uniform(instr);
  const bool has_shape = !uniformity.is_uniform(instr) && uniformity.shape(instr).is_certain();
  uint32_t cost = 1;
  for (Value arg : instr->args()) cost += phase_of_[arg] == kOutside ? 0 : cost_[arg];
  return is_displaced || has_shape ? std::min(cost, kMaxRecomputed) : cost;
}

void PhasePlan::use(Value value) {
  const int32_t phase = phase_of_[value];
  if (phase == kOutside || phase == current_) return;
  Passage& passage = passage_[value];
  if (uniformity.level(value) == Level::workgroup) {
    if (passage != Passage::exported) phases[phase].exports.push_back(value);
    passage = Passage::exported;
  } else if (cost_[value] <= kMaxRecomputed) {
    passage = Passage::recomputed;
    for (Value arg : value->args()) use(arg);
  } else {
    passage = Passage::stored;
    homes.need(value);
  }
}

void PhasePlan::use_operands(const Instr* instr) {
  for (Value arg : instr->args()) use(arg);
  for_each_inside(instr, [&](const Instr* inner) {
    for (Value arg : inner->args()) use(arg);
  });
}

}  // namespace tessera::simd
