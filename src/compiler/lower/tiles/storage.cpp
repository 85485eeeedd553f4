#include "compiler/lower/tiles/storage.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/lower/tiles/multiply.h"

namespace tessera::tiles {
namespace {

using namespace ir;

// Few matrices are live at once.
using LiveSet = Values;

void insert(LiveSet& live, Value value) {
  if (std::ranges::find(live, value) == live.end()) live.push_back(value);
}

bool is_load(const Instr* instr) {
  return instr->op == Op::cmat_load || instr->op == Op::cmat_load_tensor || instr->op == Op::cmat_load_blocks;
}

class Assigner {
 public:
  Assigner(const Shader& shader, const Plan& plan, const Capabilities& caps)
      : shader_(shader), plan_(plan), caps_(caps), class_of_(shader), after_(shader), at_head_(shader) {}

  Storage run() {
    LiveSet live;
    scan(shader_.body(), 0, live);
    std::stable_sort(affinities_.begin(), affinities_.end(),
                     [](auto a, auto b) { return a.weight > b.weight; });
    for (const Affinity& affinity : affinities_) {
      if (affinity.weight == kMandatory || can_merge(affinity.first, affinity.second))
        merge(affinity.first, affinity.second);
    }
    return share_slots();
  }

 private:
  static constexpr unsigned kMandatory = ~0U;

  struct Class {
    Value value;
    uint32_t leader;
    Format format;
    // The one collective that it is confined to.
    const Instr* collective;
    bool has_use = false;
    std::vector<uint32_t> conflicts;
  };
  struct Affinity {
    uint32_t first, second;
    unsigned weight;
  };

  Format plain_format(const Instr* value) const {
    return {.stored = value->type.scalar, .is_per_row = plan_.is_per_row(value)};
  }

  uint32_t class_of(Value value) {
    if (class_of_[value] == 0) {
      const auto index = static_cast<uint32_t>(classes_.size());
      classes_.push_back({value, index, plain_format(value), enclosing_collective(value)});
      class_of_[value] = index + 1;
    }
    return class_of_[value] - 1;
  }

  uint32_t leader(uint32_t index) {
    while (classes_[index].leader != index)
      index = classes_[index].leader = classes_[classes_[index].leader].leader;
    return index;
  }

  void prefer(Value a, Value b, unsigned weight) {
    if (a->type.is_cmat() && a->type == b->type) affinities_.push_back({class_of(a), class_of(b), weight});
  }

  // An operation reads each element before it writes there, so its result conflicts only with what survives
  // it.
  void define(ValueSpan values, LiveSet& live) {
    for (Value value : values) {
      if (value->type.is_cmat()) insert(live, value);
    }
    for (Value value : values) {
      if (!value->type.is_cmat()) continue;
      std::erase(live, value);
      const uint32_t index = class_of(value);
      for (Value other : live) {
        const uint32_t other_index = class_of(other);
        classes_[index].conflicts.push_back(other_index);
        classes_[other_index].conflicts.push_back(index);
      }
    }
  }

  void use(const Instr* reader, LiveSet& live) {
    plan_.for_each_source(reader, [&](Value source, const Instr* user) {
      insert(live, source);
      Class& used = classes_[class_of(source)];
      if (used.collective != enclosing_collective(reader)) used.collective = nullptr;
      // A matrix that is only loaded and multiplied is kept as the multiply wants it.
      Format wanted = plain_format(source);
      if (is_load(source) && user->op == Op::cmat_muladd && source->type.use != Use::accumulator &&
          !plan_.is_per_row(user)) {
        const Method method = choose_method(caps_, user);
        if (source == user->arg(Role::a)) wanted = method.a;
        if (source == user->arg(Role::b)) wanted = method.b;
      }
      used.format =
          !std::exchange(used.has_use, true) || used.format == wanted ? wanted : plain_format(source);
    });
  }

  // Walks backwards, leaving what is live at the region's start.
  void scan(const Region& region, unsigned loop_depth, LiveSet& live) {
    for (Instr* instr = region.last; instr != nullptr; instr = instr->prev) {
      if (plan_.is_fused(instr)) continue;
      if (instr->is(Trait::jump)) {
        const bool is_break = instr->op == Op::break_;
        live = (is_break ? after_ : at_head_)[instr->target()];
        bind(instr, is_break ? instr->target()->results() : instr->target()->params());
      } else if (is_matrix_op(instr)) {
        define({instr}, live);
        // Updating in place keeps the working set small, and removing a copy saves all of its work.
        const unsigned weight =
            instr->op == Op::cmat_insert ? kMandatory : 2 * loop_depth + (instr->op == Op::cmat_copy);
        plan_.for_each_source(instr, [&](Value source, const Instr*) { prefer(instr, source, weight); });
      } else if (instr->is(Trait::construct)) {
        scan_construct(instr, loop_depth, live);
      }
      use(instr, live);
    }
  }

  void bind(const Instr* instr, ValueSpan receivers) {
    for (unsigned i = 0; i < receivers.size(); ++i) prefer(instr->arg(i), receivers[i], kMandatory);
  }

  void scan_construct(Instr* construct, unsigned loop_depth, LiveSet& live) {
    define(construct->results(), live);
    after_[construct] = live;
    if (construct->op == Op::loop) {
      bind(construct, construct->params());
      at_head_[construct] = live_throughout(construct);
    }
    LiveSet entering;
    for (const Region& region : construct->regions()) {
      scan(region, loop_depth + (construct->op == Op::loop ? 1 : 0), live);
      define(construct->params(), live);
      for (Value value : live) insert(entering, value);
    }
    live = std::move(entering);
  }

  // What a loop uses from outside, and what is needed wherever it may go next.
  LiveSet live_throughout(const Instr* loop) {
    LiveSet live = after_[loop];
    for_each_inside(loop, [&](const Instr* instr) {
      plan_.for_each_source(instr, [&](Value source, const Instr*) {
        if (!source->is_inside(loop)) insert(live, source);
      });
      if (!instr->is(Trait::jump) || instr->target() == loop || instr->target()->is_inside(loop)) return;
      for (Value value : (instr->op == Op::break_ ? after_ : at_head_)[instr->target()]) insert(live, value);
    });
    return live;
  }

  // Invocations reach a tile's own elements in their own time, so only matrices of one type can share it.
  bool can_merge(uint32_t first, uint32_t second) {
    first = leader(first);
    second = leader(second);
    if (classes_[first].conflicts.size() > classes_[second].conflicts.size()) std::swap(first, second);
    const Class &a = classes_[first], &b = classes_[second];
    return a.value->type == b.value->type && a.format == b.format &&
           std::ranges::none_of(a.conflicts, [&](uint32_t other) { return leader(other) == second; });
  }

  void merge(uint32_t first, uint32_t second) {
    Class *kept = &classes_[leader(first)], *joined = &classes_[leader(second)];
    if (kept == joined) return;
    if (kept->conflicts.size() < joined->conflicts.size()) std::swap(kept, joined);
    kept->conflicts.insert(kept->conflicts.end(), joined->conflicts.begin(), joined->conflicts.end());
    if (kept->collective != joined->collective) kept->collective = nullptr;
    joined->leader = kept->leader;
  }

  Storage share_slots() {
    Storage storage{{}, ValueMap<uint32_t>(shader_)};
    std::vector<uint32_t> slot_of_class(classes_.size(), ~0U);
    std::vector<bool> is_taken;
    for (uint32_t index = 0; index < classes_.size(); ++index) {
      const Class& current = classes_[index];
      if (leader(index) != index) continue;
      is_taken.assign(storage.slots.size(), false);
      for (uint32_t other : current.conflicts) {
        if (slot_of_class[leader(other)] != ~0U) is_taken[slot_of_class[leader(other)]] = true;
      }
      const Slot wanted{current.value->type, current.format, current.collective != nullptr};
      uint32_t slot = 0;
      while (slot < storage.slots.size() && (is_taken[slot] || storage.slots[slot] != wanted)) ++slot;
      if (slot == storage.slots.size()) storage.slots.push_back(wanted);
      slot_of_class[index] = slot;
    }
    for (uint32_t i = 0; i < classes_.size(); ++i)
      storage.slot_of[classes_[i].value] = slot_of_class[leader(i)];
    return storage;
  }

  const Shader& shader_;
  const Plan& plan_;
  const Capabilities& caps_;
  std::vector<Class> classes_;
  // The index plus one.
  ValueMap<uint32_t> class_of_;
  std::vector<Affinity> affinities_;
  // What is live after each construct and at the head of each loop, besides its results and parameters.
  ValueMap<LiveSet> after_, at_head_;
};

}  // namespace

Storage assign_storage(const Shader& shader, const Plan& plan, const Capabilities& caps) {
  return Assigner(shader, plan, caps).run();
}

}  // namespace tessera::tiles
