// Divergent control flow becomes masks; uniform control flow stays as it is.
//
// A divergent jump parks the lanes in the mask at its target: it adds them to the target's mask of parked
// lanes and blends their values into the target's. Control then moves to the end of the innermost construct,
// where the lanes parked there go on. The parked masks and values are the "slots", a little state that is
// threaded through the real branches as their parameters and results.
#include <algorithm>
#include <deque>
#include <utility>

#include "compiler/simd/divergence.h"
#include "compiler/simd/masking.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// Code that costs more than this is skipped when no lane needs it.
constexpr uint32_t kWorthSkipping = 28;

// A real branch to the end of a Frame.
struct Arrival {
  Instr* jump;
  Values slots;
  // Whether some lane is known to be parked there.
  bool is_occupied;
};

// Where lanes can be parked: the end of a construct, or the end of a loop's iteration.
struct Frame {
  const Instr* target;
  Op jump_op;
  // The parked lanes are in the first slot, and a value for each receiver follows. Null is nothing yet.
  size_t first_slot;
  Values receivers;
  // For a uniform receiver that can only get one value, which needs no slot: that value.
  Values only_values;
  // What a real branch to this breaks from.
  Instr* exit = nullptr;
  std::vector<Arrival> arrivals;
  // While the parked lanes are still `parked_then`, `others` has none of them and all lanes that may yet be.
  Value parked_then = nullptr;
  Value others = nullptr;

  size_t end_slot() const { return first_slot + 1 + receivers.size(); }
};

class Predicator {
 public:
  Predicator(Shader& shader, uint32_t lanes)
      : shader_(shader),
        b_(shader, lanes),
        flow_(shader, lanes),
        mask_{b_.boolean(true), Level::workgroup, true} {}

  void run() {
    // Before operands start being replaced, which hides their levels.
    drop_uniform_firsts(shader_.body());
    keep(shader_.entry());
  }

 private:
  void drop_uniform_firsts(Region& region) {
    for (Instr* instr : region) {
      for (Region& inner : instr->regions()) drop_uniform_firsts(inner);
      if (instr->op != Op::first_where) continue;
      const Level needed = std::min(analysis::level_of(instr->scope()), flow_.lockstep(instr));
      if (flow_.level(instr->arg(0)) >= needed) instr->replace_with(instr->arg(0));
    }
  }

  void append(Instr* instr) {
    instr->remove();
    b_.cursor.region->insert_before(nullptr, instr);
  }

  // Moves the region's instructions to the cursor.
  void translate(Region& region) {
    const uint32_t end = flow_.position(region.last);
    for (Instr* instr : region) {
      now_ = flow_.position(instr);
      b_.location = instr->location;
      if (instr->is(Trait::jump)) return jump(instr);
      if (!instr->is(Trait::construct)) {
        apply_mask(b_, instr, flow_, mask_);
        append(instr);
        continue;
      }
      const Instr* next = instr->next;
      translate_construct(instr);
      now_ = flow_.position(next);
      if (flow_[instr].loses_invocations()) skip_if_idle(end - now_);
    }
  }

  void translate_construct(Instr* construct) {
    const Mask outer = mask_;
    mask_.group = flow_.lockstep(construct);
    mask_.is_occupied &= mask_.group == outer.group || mask_.lanes->equals(1);
    const Divergence::Construct& facts = flow_[construct];
    if (construct->op == Op::collective) {
      translate_collective(construct);
    } else if (construct->op == Op::if_ && !flow_.is_uniform(construct)) {
      with_frame(construct, [&](Frame& frame) { translate_divergent_if(construct, frame); });
    } else if (construct->op == Op::loop && (facts.has_divergent_jump() || !mask_.is_occupied)) {
      with_frame(construct, [&](Frame& frame) { translate_guarded_loop(construct, frame); });
    } else if (facts.has_divergent_jump()) {
      with_frame(construct, [&](Frame& frame) { translate_arms(construct, frame); });
    } else {
      append(construct);
      keep(construct);
    }
    mask_ = facts.loses_invocations() ? Mask{mask_.lanes, outer.group, false} : outer;
  }

  // For a construct in which the mask does not change for good.
  void keep(Instr* construct) {
    const Cursor outer = b_.cursor;
    for (Region& region : construct->regions()) {
      Region old;
      old.splice_before(nullptr, region.first, nullptr);
      b_.cursor = Cursor::end_of(region);
      translate(old);
    }
    b_.cursor = outer;
  }

  void translate_collective(Instr* collective) {
    auto run = [&] {
      append(collective);
      mask_ = {b_.boolean(true), Level::slice, true};
      keep(collective);
    };
    mask_.is_occupied ? run() : b_.if_then(any_in(b_, mask_.group, mask_.lanes), run);
  }

  Frame& open(const Instr* target, Op jump_op) {
    const ValueSpan receivers = jump_op == Op::break_ ? target->results() : target->params();
    Frame& frame =
        frames_.emplace_back(Frame{target, jump_op, slots_.size(), {receivers.begin(), receivers.end()}});
    for (Value receiver : receivers) frame.only_values.push_back(only_value(receiver, jump_op));
    slots_.resize(frame.end_slot());
    return frame;
  }

  void close() {
    slots_.resize(frames_.back().first_slot);
    frames_.pop_back();
  }

  // Threading such a value through the branches of single slices would lose its uniformity over more.
  Value only_value(const Instr* receiver, Op jump_op) const {
    const Instr* target = receiver->target();
    if (!flow_.is_uniform(receiver)) return nullptr;
    Value only = nullptr;
    for (const Instr* jump : flow_[target].jumps) {
      if (jump->op != jump_op || jump->arg(receiver->index())->is_undef()) continue;
      if (only != nullptr && only != jump->arg(receiver->index())) return nullptr;
      only = jump->arg(receiver->index());
    }
    if (only == nullptr) return nullptr;
    return !is_defined_in(only, target) || (jump_op == Op::continue_ && only->home() == &target->region())
               ? only
               : nullptr;
  }

  bool is_defined_in(const Instr* value, const Instr* construct) const {
    return value->op == Op::param
               ? value->target() == construct || flow_.position(value->target()) > flow_.position(construct)
               : flow_.position(value) > flow_.position(construct);
  }

  Value parked(const Frame& frame) {
    return slots_[frame.first_slot] ? slots_[frame.first_slot] : b_.boolean(false);
  }

  Value received(const Frame& frame, size_t index) {
    Value value = slots_[frame.first_slot + 1 + index];
    return value ? value : b_.undef(frame.receivers[index]->type);
  }

  // Leaves the lanes that have reached the construct's end as the mask.
  void with_frame(Instr* construct, FunctionRef<void(Frame&)> body) {
    Frame& frame = open(construct, Op::break_);
    body(frame);
    mask_.lanes = parked(frame);
    for (size_t i = 0; i < frame.receivers.size(); ++i) frame.receivers[i]->replace_with(received(frame, i));
    close();
  }

  void park(const Frame& frame, ValueSpan values, Values& slots) {
    Value before = slots[frame.first_slot];
    Value selector = frame.others != nullptr && before == frame.parked_then ? frame.others : mask_.lanes;
    for (size_t i = 0; i < values.size(); ++i) {
      Value& slot = slots[frame.first_slot + 1 + i];
      if (values[i]->is_undef() || frame.only_values[i] != nullptr || slot == values[i]) continue;
      const bool overwrites = slot == nullptr || flow_.is_uniform(frame.receivers[i]);
      slot = overwrites ? values[i] : b_.select(selector, values[i], slot);
    }
    slots[frame.first_slot] = before ? b_.either(before, mask_.lanes) : mask_.lanes;
  }

  void branch_to(Frame& frame, Values slots, bool is_occupied) {
    slots.resize(frame.end_slot());
    for (size_t i = 0; i < frame.only_values.size(); ++i) {
      Value only = frame.only_values[i];
      if (only != nullptr && flow_.position(only) < now_) slots[frame.first_slot + 1 + i] = only->current();
    }
    frame.arrivals.push_back({b_.break_(frame.exit), std::move(slots), is_occupied});
  }

  // Where control goes when the mask is empty.
  Frame& next_stop() {
    Frame& innermost = frames_.back();
    const bool ends_loop = innermost.jump_op == Op::continue_ && slots_[innermost.first_slot] == nullptr;
    return ends_loop ? frames_[frames_.size() - 2] : innermost;
  }

  void jump(Instr* instr) {
    auto frame = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& candidate) {
      return candidate.target == instr->target() && candidate.jump_op == instr->op;
    });
    if (frame == frames_.rend()) return append(instr);
    if (flow_.is_uniform(instr)) {
      Values slots = slots_;
      park(*frame, instr->args(), slots);
      return branch_to(*frame, std::move(slots), mask_.is_occupied);
    }
    park(*frame, instr->args(), slots_);
    Frame& stop = next_stop();
    branch_to(stop, slots_, mask_.is_occupied && &stop == &*frame);
  }

  void leave_if_idle() {
    if (std::exchange(mask_.is_occupied, true)) return;
    b_.if_then(b_.inot(any_in(b_, mask_.group, mask_.lanes)), [&] { branch_to(next_stop(), slots_, false); });
  }

  // Asking a whole workgroup ends a phase, which pays only where a loop must ask anyway.
  void skip_if_idle(uint32_t cost) {
    if (cost > kWorthSkipping &&
        (mask_.group < Level::workgroup || frames_.back().jump_op == Op::continue_)) {
      leave_if_idle();
    }
  }

  // The value of a slot at a frame's exit, which gets a result for it if the arrivals disagree.
  Value join_slot(Frame& frame, size_t slot) {
    Value any = nullptr;
    bool is_same = true, is_missing = false;
    for (const Arrival& arrival : frame.arrivals) {
      Value value = arrival.slots[slot];
      is_missing |= value == nullptr;
      is_same &= value == nullptr || any == nullptr || value == any;
      if (value != nullptr) any = value;
    }
    if (any == nullptr) return nullptr;
    const bool is_mask =
        std::ranges::any_of(frames_, [&](const Frame& open) { return open.first_slot == slot; });
    if (is_same && !(is_mask && is_missing) && !any->is_inside(frame.exit)) return any;
    for (const Arrival& arrival : frame.arrivals) {
      Value value = arrival.slots[slot];
      shader_.add_arg(arrival.jump, value ? value : is_mask ? b_.boolean(false) : b_.undef(any->type));
    }
    return shader_.add_result(frame.exit, any->type);
  }

  // Goes on after the frame's exit. Returns whether some lane is known to be parked at the frame.
  bool join(Frame& frame) {
    Instr* exit = frame.exit;
    b_.cursor = Cursor::end_of(*exit->parent);
    slots_.resize(frame.end_slot());
    const bool is_occupied = std::ranges::all_of(frame.arrivals, &Arrival::is_occupied);
    if (exit->op == Op::scope && frame.arrivals.size() == 1 &&
        frame.arrivals[0].jump == exit->region().last) {
      exit->parent->splice_before(exit, exit->region().first, exit->region().last);
      exit->remove();
      slots_ = std::move(frame.arrivals[0].slots);
    } else {
      for (size_t slot = 0; slot < slots_.size(); ++slot) slots_[slot] = join_slot(frame, slot);
    }
    frame.arrivals.clear();
    return is_occupied;
  }

  void enter_scope(Frame& frame) {
    frame.exit = b_.scope();
    b_.cursor = Cursor::end_of(frame.exit->region());
  }

  // A scope, or an `if` that stays one.
  void translate_arms(Instr* construct, Frame& frame) {
    frame.exit = b_.emit(*construct, {}, construct->args());
    const Mask mask = mask_;
    const Values slots = slots_;
    for (unsigned arm = 0; arm < construct->regions().size(); ++arm) {
      mask_ = mask;
      slots_ = slots;
      b_.cursor = Cursor::end_of(frame.exit->region(arm));
      translate(construct->region(arm));
    }
    join(frame);
  }

  void translate_divergent_if(Instr* branch, Frame& frame) {
    const Mask outer = mask_;
    // An empty arm goes first, so that the other blends its results in next to where they are computed.
    const unsigned first =
        branch->region(1).first->is(Trait::jump) && !branch->region(0).first->is(Trait::jump);
    for (unsigned arm : {first, 1 - first}) {
      Region& region = branch->region(arm);
      frame.others = arm == 0 ? branch->arg(0) : b_.opposite(branch->arg(0));
      frame.parked_then = slots_[frame.first_slot];
      mask_ = {b_.both(outer.lanes, frame.others), outer.group, false};
      enter_scope(frame);
      now_ = flow_.position(region.first);
      skip_if_idle(flow_.position(region.last) - now_);
      translate(region);
      join(frame);
    }
  }

  // A varying parameter that a result is the latest value of can go on holding it for lanes that have left,
  // which saves a register. Returns that result's index for each parameter, or -1.
  std::vector<int> pair_params_with_results(const Instr* loop) const {
    std::vector<int> results(loop->params().size(), -1);
    const Values& jumps = flow_[loop].jumps;
    const auto leaves = std::ranges::find(jumps, Op::break_, &Instr::op);
    const auto goes_on = std::ranges::find(jumps, Op::continue_, &Instr::op);
    if (!flow_[loop].waits_at_end || goes_on == jumps.end()) return results;
    for (Value result : loop->results()) {
      Value value = (*leaves)->arg(result->index());
      const ValueSpan next = (*goes_on)->args();
      const bool is_param = value->op == Op::param && value->target() == loop;
      const size_t index = is_param ? value->index() : std::ranges::find(next, value) - next.begin();
      if (index == next.size() || flow_.is_uniform(result) || flow_.is_uniform(loop->param(index))) continue;
      results[index] = static_cast<int>(result->index());
    }
    return results;
  }

  Value carry(Instr* loop, Value initial) {
    shader_.add_arg(loop, initial);
    return shader_.add_param(loop, initial->type);
  }

  // Makes parameters of the slots that an iteration may change, and lists them.
  std::vector<size_t> carry_slots(const Instr* original, Instr* loop, const std::vector<size_t>& paired) {
    std::vector<size_t> carried;
    for (const Frame& frame : frames_) {
      const Divergence::Construct& facts = flow_[frame.target];
      const bool waits = frame.jump_op == Op::break_ ? facts.waits_at_end : facts.waits_to_continue;
      if (!waits || facts.depth < flow_[original].reach) continue;
      for (size_t slot = frame.first_slot; slot < frame.end_slot(); ++slot) {
        const size_t index = slot - frame.first_slot - 1;
        const bool is_mask = slot == frame.first_slot;
        if (std::ranges::count(paired, slot) != 0 || (!is_mask && frame.only_values[index] != nullptr))
          continue;
        slots_[slot] = carry(loop, is_mask ? parked(frame) : received(frame, index));
        carried.push_back(slot);
      }
    }
    return carried;
  }

  // With no lanes, nothing says that a loop would end.
  void translate_guarded_loop(Instr* original, Frame& frame) {
    enter_scope(frame);
    leave_if_idle();
    Instr* scope = frame.exit;
    std::vector<Arrival> skips = std::exchange(frame.arrivals, {});
    translate_loop(original, frame);
    frame.exit = scope;
    frame.arrivals = std::move(skips);
    branch_to(frame, slots_, false);
    join(frame);
  }

  void translate_loop(Instr* original, Frame& frame) {
    Instr* loop = frame.exit = b_.loop(original->args(), original->unroll());
    const bool shrinks = flow_[original].waits_at_end || flow_[original].loses_invocations();

    // The slot that each parameter doubles as; the first slot of all is a mask, so 0 stands for none.
    std::vector<size_t> paired;
    for (int result : pair_params_with_results(original))
      paired.push_back(result < 0 ? 0 : frame.first_slot + 1 + result);
    std::vector<size_t> taken = paired;
    std::erase(taken, 0);
    const std::vector<size_t> carried = carry_slots(original, loop, taken);
    if (shrinks) mask_.lanes = carry(loop, mask_.lanes);
    frame.others = mask_.lanes;
    frame.parked_then = slots_[frame.first_slot];

    Frame& iteration = open(original, Op::continue_);
    for (Value param : original->params()) {
      if (paired[param->index()] != 0) slots_[paired[param->index()]] = loop->param(param->index());
      param->replace_with(loop->param(param->index()));
    }
    b_.cursor = Cursor::end_of(loop->region());
    enter_scope(iteration);
    translate(original->region());
    mask_.is_occupied = join(iteration) || !shrinks;
    mask_.lanes = parked(iteration);

    Values next;
    for (size_t i = 0; i < paired.size(); ++i) {
      next.push_back(paired[i] != 0 ? overlaid(received(iteration, i), slots_[paired[i]], frame)
                                    : received(iteration, i));
    }
    close();
    for (size_t slot : carried) next.push_back(slots_[slot] ? slots_[slot] : loop->param(next.size()));
    if (shrinks) next.push_back(mask_.lanes);
    leave_if_idle();
    b_.continue_(loop, next);
    join(frame);
  }

  // `next` for the lanes that go on, and `result` for those that have left.
  Value overlaid(Value next, Value result, const Frame& frame) {
    if (result == nullptr) return next;
    const bool has_next =
        result->op == Op::select && result->arg(0) == frame.others && result->arg(1) == next;
    return has_next ? result : b_.select(mask_.lanes, next, result);
  }

  Shader& shader_;
  LaneBuilder b_;
  const Divergence flow_;
  Mask mask_;
  std::deque<Frame> frames_;
  Values slots_;
  // The position of the instruction at hand.
  uint32_t now_ = 0;
};

}  // namespace

bool predicate(Shader& shader, uint32_t lanes) {
  Predicator(shader, lanes).run();
  return true;
}

}  // namespace tessera::simd
