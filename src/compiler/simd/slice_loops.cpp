// Wraps each phase in a loop over slices, and brings it the values of earlier phases.
#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"
#include "compiler/simd/atomics.h"
#include "compiler/simd/cross_lane.h"
#include "compiler/simd/passes.h"
#include "compiler/simd/phases.h"
#include "compiler/simd/wide_subgroups.h"

namespace tessera::simd {
namespace {

using namespace ir;

class SliceLoops {
 public:
  SliceLoops(Shader& shader, const Capabilities& caps)
      : shader_(shader),
        caps_(caps),
        b_(shader, caps.lanes),
        uses_(count_uses(shader)),
        plan_(shader, caps),
        lockstep_(plan_.lockstep),
        records_(reserve_scratch(shader,
                                 uint64_t{plan_.homes.record_size()} * (shader.invocations() / caps.lanes))),
        is_shared_(shader),
        exported_(shader),
        imported_(shader) {}

  void run() {
    for (const Phase& phase : plan_.phases) build(phase);
    for (Instr* instr : plan_.once) {
      const bool holds_phases =
          instr->is(Trait::construct) && instr->op != Op::collective && lockstep_[instr] == Level::workgroup;
      use_exports(instr);
      if (!holds_phases) for_each_inside(instr, [&](Instr* inner) { use_exports(inner); });
    }
    std::optional<SubgroupUnroller> unroller;
    for (const Body& body : wide_bodies_) {
      if (!unroller) unroller.emplace(b_, lockstep_, is_shared_);
      unroller->unroll(body.region->first, body.end, body.start, body.slices);
    }
  }

 private:
  // The part of a phase's loop that is about one slice.
  struct Body {
    Region* region;
    Instr* end;
    Value start;
    uint32_t slices;
  };

  void use_exports(Instr* instr) {
    for (unsigned i = 0; i < instr->arg_count(); ++i) {
      if (Value exported = exported_[instr->arg(i)]) instr->set_arg(i, exported);
    }
  }

  Value slice_start(Scope scope) {
    if (phase_->slices > 1) return b_.slice_start(scope, b_.width);
    return scope == Scope::workgroup ? start_ : b_.iand(start_, shader_.subgroup_size - 1);
  }

  // Marks what has been emitted since `previous` as needed only once for a subgroup, if `value` is.
  void inherit_sharing(const Instr* value, const Instr* previous) {
    if (plan_.uniformity.level(value) < Level::subgroup) return;
    for (Instr* instr = b_.cursor.region->last; instr != previous; instr = instr->prev)
      is_shared_[instr] = true;
  }

  Address home(const Instr* value, unsigned component) {
    const uint32_t offset = plan_.homes.offset(value) + component * plan_.homes.component_size(value);
    return b_.unchecked(b_.iadd(records_, offset), record_);
  }

  Value load_component(const Instr* value, unsigned component) {
    const Scalar type = value->type.scalar;
    const Address address = home(value, component);
    const bool is_uniform = plan_.uniformity.is_uniform(value);
    if (type != Scalar::boolean) {
      return is_uniform ? b_.load(type, address, Space::shared, byte_size(type))
                        : b_.load_lanes(type, address, Space::shared, byte_size(type));
    }
    Value bits = b_.load(Scalar::i32, address, Space::shared, 4);
    return is_uniform ? b_.ine(bits, 0) : b_.mask_lanes(bits);
  }

  void store_home(const Instr* owner, Value value) {
    const bool is_uniform = plan_.uniformity.is_uniform(owner);
    for (unsigned i = 0; i < value->type.rows; ++i) {
      Value component = b_.extract(value, i);
      const bool is_boolean = component->type == Scalar::boolean;
      if (is_boolean) component = is_uniform ? b_.select(component, 1, 0) : b_.lane_mask(component);
      const uint32_t size = component->type.bytes();
      is_uniform || is_boolean ? b_.store(home(owner, i), component, Space::shared, size)
                               : b_.store_lanes(home(owner, i), component, Space::shared, size);
    }
  }

  Value recompute(const Instr* instr) {
    if (instr->op == Op::slice_start) return slice_start(instr->scope());
    Values args;
    for (Value arg : original_args_.at(instr)) args.push_back(import(arg));
    Instr* copy = b_.emit(*instr, instr->type, args);
    copy->mode = instr->mode;
    is_shared_[copy] = plan_.uniformity.level(instr) >= Level::subgroup;
    return copy;
  }

  // The value as the phase at hand sees it.
  Value import(Value value) {
    const auto [phase, known] = imported_[value];
    if (phase == phase_) return known;
    if (plan_.passage(value) == Passage::visible || plan_.is_in(value, *phase_)) return value;
    if (plan_.passage(value) == Passage::exported) return exported_[value];
    Value copy = nullptr;
    if (plan_.passage(value) == Passage::recomputed) {
      copy = recompute(value);
    } else {
      const Instr* previous = b_.cursor.region->last;
      Values components(value->type.rows);
      for (unsigned i = 0; i < components.size(); ++i) components[i] = load_component(value, i);
      copy = b_.vec(components);
      inherit_sharing(value, previous);
    }
    imported_[value] = {phase_, copy};
    return copy;
  }

  bool is_joint_atomic(const Instr* instr) {
    auto is_shared = [&](const Instr* value) { return plan_.uniformity.level(value) >= Level::subgroup; };
    if (instr->op != Op::atomic || !std::ranges::all_of(instr->args().first(3), is_shared)) return false;
    return can_combine_atomic(caps_, instr, uses_[instr] != 0);
  }

  void import_operands(Instr* instr) {
    is_shared_[instr] = plan_.uniformity.level(instr) >= Level::subgroup || is_joint_atomic(instr);
    for (unsigned i = 0; i < instr->arg_count(); ++i) instr->set_arg(i, import(instr->arg(i)));
    if (!instr->is(Trait::construct)) return;
    for (ValueSpan values : {instr->params(), instr->results()}) {
      for (Value value : values) is_shared_[value] = plan_.uniformity.level(value) >= Level::subgroup;
    }
  }

  void add(Instr* instr) {
    if (instr->op == Op::slice_start) {
      imported_[instr] = {phase_, slice_start(instr->scope())};
      return instr->remove();
    }
    if (plan_.passage(instr) == Passage::recomputed)
      original_args_[instr].assign(instr->args().begin(), instr->args().end());
    import_operands(instr);
    for_each_inside(instr, [&](Instr* inner) {
      if (inner->op != Op::slice_start) return import_operands(inner);
      imported_[inner] = {phase_, slice_start(inner->scope())};
      inner->remove();
    });
    instr->remove();
    if (PhasePlan::spans_phase(instr)) return accumulate(instr);
    b_.cursor.region->insert_before(nullptr, instr);
    for (Value value : instr->is(Trait::construct) ? instr->results() : ValueSpan(&instr, 1)) {
      if (plan_.passage(value) == Passage::stored) store_home(value, value);
    }
  }

  // A parameter of the phase's loop, or the initial value if there is no loop.
  Value carry(Value initial) {
    if (loop_->op != Op::loop) return initial;
    shader_.add_arg(loop_, initial);
    return shader_.add_param(loop_, initial->type);
  }

  Value joint(Value value) {
    if (phase_->slices > 1) lockstep_[value] = Level::subgroup;
    return value;
  }

  // Turns an op over the workgroup into one over what the phase runs at a time, and a running total.
  void accumulate(const Instr* instr) {
    const bool is_any = instr->op == Op::workgroup_any;
    Value was_found = carry(b_.boolean(false));
    Value total = b_.either(was_found, joint(b_.vote_any(instr->arg(is_any ? 0 : 1))));
    next_.push_back(total);
    if (!is_any) {
      Value here = joint(b_.first_where(instr->arg(0), instr->arg(1), Scope::subgroup));
      total = b_.select(was_found, carry(b_.undef(instr->type)), here);
      next_.push_back(total);
    }
    imported_[instr] = {phase_, total};
  }

  bool needs_copy(const Instr* value, const Instr* receiver) const {
    if (plan_.passage(receiver) != Passage::stored || value->is_undef()) return false;
    return plan_.passage(value) != Passage::stored ||
           plan_.homes.offset(value) != plan_.homes.offset(receiver) ||
           plan_.uniformity.is_uniform(value) != plan_.uniformity.is_uniform(receiver);
  }

  std::vector<std::pair<Value, const Instr*>> copies_for(const Instr* feeds) const {
    std::vector<std::pair<Value, const Instr*>> copies;
    for (Value receiver : feeds ? PhasePlan::receivers(feeds) : ValueSpan{}) {
      Value value = feeds->arg(receiver->index());
      if (needs_copy(value, receiver)) copies.emplace_back(value, receiver);
    }
    return copies;
  }

  void build(const Phase& phase) {
    std::vector<std::pair<Value, const Instr*>> copies = copies_for(phase.feeds);
    if (phase.instrs.empty() && copies.empty()) return;
    phase_ = &phase;
    const uint32_t step = phase.slices * b_.width;
    b_.cursor = phase.feeds ? Cursor::before(phase.feeds) : Cursor::after(phase.instrs.back());
    loop_ = step < shader_.invocations() ? b_.loop({}, Unroll::never) : b_.scope();
    start_ = carry(b_.i32(0));
    next_ = {nullptr};
    b_.cursor = Cursor::end_of(loop_->region());
    record_ = b_.imul(slice_start(Scope::workgroup), plan_.homes.record_size() / b_.width);

    for (Instr* instr : phase.instrs) add(instr);
    // One receiver's home may be another's source.
    for (auto& [value, receiver] : copies) value = import(value);
    for (const auto& [value, receiver] : copies) store_home(receiver, value);
    const Instr* last = loop_->region().last;
    close_loop(step);
    if (phase.slices > 1) wide_bodies_.push_back({&loop_->region(), last->next, start_, phase.slices});
  }

  void close_loop(uint32_t step) {
    Values exports;
    for (Value value : phase_->exports) {
      for (Value component : b_.components(import(value))) exports.push_back(component);
    }
    if (loop_->op == Op::loop) {
      next_[0] = b_.iadd(start_, step);
      b_.break_if(b_.uge(next_[0], shader_.invocations()), loop_, exports);
      b_.continue_(loop_, next_);
    } else {
      b_.break_(loop_, exports);
    }
    b_.cursor = Cursor::after(loop_);
    ValueSpan results = loop_->results();
    for (Value value : phase_->exports) {
      exported_[value] = b_.vec(results.first(value->type.rows));
      results = results.subspan(value->type.rows);
    }
  }

  Shader& shader_;
  const Capabilities& caps_;
  LaneBuilder b_;
  const ValueMap<uint32_t> uses_;
  const PhasePlan plan_;
  ValueMap<Level> lockstep_;
  Value records_;
  ValueMap<bool> is_shared_;
  ValueMap<Value> exported_;
  // The latest phase to see each value, and what it sees.
  ValueMap<std::pair<const Phase*, Value>> imported_;
  // Of recomputed instructions, from before their own phase replaced them.
  std::unordered_map<const Instr*, Values> original_args_;
  std::vector<Body> wide_bodies_;

  // About the phase at hand: its loop, the first invocation and the record of an iteration, and what the next
  // iteration gets.
  const Phase* phase_ = nullptr;
  Instr* loop_ = nullptr;
  Value start_ = nullptr;
  Value record_ = nullptr;
  Values next_;
};

// What is left works within one slice.
void expand_within_slices(Shader& shader, uint32_t lanes) {
  LaneBuilder b(shader, lanes);
  rewrite(shader, [&](Builder&, Instr* instr) -> Value {
    if (!is_cross_lane(instr) || instr->op == Op::barrier) return nullptr;
    b.stand_in_for(instr);
    if (instr->op != Op::collective) {
      const Values operands(instr->args().begin(), instr->args().end());
      return expand_cross_lane(b, instr, {&operands, 1})[0];
    }
    b.barrier(Scope::subgroup, Orders::none);
    b.cursor = Cursor::after(instr);
    b.barrier(Scope::subgroup, Orders::none);
    static_cast<Operation&>(*instr) = {Op::scope};
    return instr;
  });
}

}  // namespace

bool loop_over_slices(Shader& shader, const Capabilities& caps) {
  SliceLoops(shader, caps).run();
  // Among what is dead are the parameters and results that homes stand in for.
  opt::remove_dead_code(shader);
  expand_within_slices(shader, caps.lanes);
  shader.workgroup_size = {caps.lanes, 1, 1};
  shader.subgroup_size = caps.lanes;
  return true;
}

}  // namespace tessera::simd
