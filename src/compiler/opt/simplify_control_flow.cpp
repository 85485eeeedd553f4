// Brings constructs into their simplest form, innermost first.
#include <algorithm>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// An `if` becomes selects when both arms and the selects are no more than this.
constexpr unsigned kMaxSpeculated = 10;

bool is_free(const Instr* instr) {
  return instr->op == Op::vec || instr->op == Op::extract || instr->op == Op::variable_base;
}

// The child of `region` that holds `instr`.
Instr* ancestor_in(const Region& region, Instr* instr) {
  while (instr->parent != &region) instr = instr->parent->owner;
  return instr;
}

class ControlFlowSimplifier {
 public:
  explicit ControlFlowSimplifier(Shader& shader) : shader_(shader), b_(shader), jumps_(shader) {}

  bool run() {
    visit(shader_.body());
    return changed_;
  }

 private:
  void visit(Region& region) {
    for (Instr* instr = region.first; instr != nullptr;) {
      Instr* next = instr->next;
      if (instr->is(Trait::jump)) jumps_[instr->target()].push_back(instr);
      if (instr->is(Trait::construct)) {
        if (instr->op == Op::if_) simplify_condition(instr);
        for (Region& inner : instr->regions()) visit(inner);
        simplify(instr);
        // What follows a construct that nothing leaves has been erased.
        if (next->parent == nullptr) return;
      }
      instr = next;
    }
  }

  void simplify(Instr* construct) {
    if (construct->op != Op::if_ && construct->op != Op::scope && construct->op != Op::loop) return;
    std::erase_if(jumps_[construct], [](const Instr* jump) { return jump->parent == nullptr; });
    if (construct->op == Op::loop) simplify_params(construct);
    forward_results(construct);
    if (construct->op == Op::scope) construct = simplify_scope(construct);
    if (construct != nullptr && construct->op == Op::if_) simplify_if(construct);
  }

  // Unlinks [from, end of region), and every jump in there, so that none is counted.
  void erase_from(Instr* from) {
    while (from != nullptr) {
      Instr* instr = std::exchange(from, from->next);
      for (Region& inner : instr->regions()) erase_from(inner.first);
      instr->remove();
    }
    changed_ = true;
  }

  void become_scope(Instr* construct) {
    construct->op = Op::scope;
    construct->slots[0] = 0;
    shader_.set_args(construct, {});
    shader_.set_params(construct, {});
    changed_ = true;
  }

  void simplify_condition(Instr* branch) {
    Value condition = branch->arg(0);
    if (!condition->is_constant() && !condition->is_undef()) return;
    const unsigned taken = condition->equals(1) ? 0 : 1;
    erase_from(branch->region(1 - taken).first);
    if (taken == 1) branch->region(0).splice_before(nullptr, branch->region(1).first, nullptr);
    become_scope(branch);
  }

  // The one value that every such jump passes at `index`, if it is visible outside the construct.
  Value common_operand(const Instr* construct, Op jump_op, unsigned index, Value common, Value ignored) {
    for (const Instr* jump : jumps_[construct]) {
      if (jump->op != jump_op) continue;
      Value passed = jump->arg(index);
      if (passed == common || passed == ignored || passed->is_undef()) continue;
      if (!common->is_undef()) return nullptr;
      common = passed;
    }
    return common->is_inside(construct) ? nullptr : common;
  }

  // `kept_` notes the gap for drop_replaced.
  void replace_in_place(Instr* construct, Value old, Value replacement) {
    const bool is_param = old->op == Op::param;
    const ValueSpan all = is_param ? construct->params() : construct->results();
    if (kept_.empty()) kept_.assign(all.begin(), all.end());
    kept_[old->index()] = nullptr;
    old->replace_with(replacement);
  }

  void drop_replaced(Instr* construct, Op jump_op) {
    if (kept_.empty()) return;
    auto filter_args = [&](Instr* instr) {
      scratch_.clear();
      for (unsigned i = 0; i < kept_.size(); ++i) {
        if (kept_[i] != nullptr) scratch_.push_back(instr->arg(i));
      }
      shader_.set_args(instr, scratch_);
    };
    for (Instr* jump : jumps_[construct]) {
      if (jump->op == jump_op) filter_args(jump);
    }
    if (jump_op == Op::continue_) filter_args(construct);
    std::erase(kept_, nullptr);
    jump_op == Op::continue_ ? shader_.set_params(construct, kept_) : shader_.set_results(construct, kept_);
    kept_.clear();
    changed_ = true;
  }

  void simplify_params(Instr* loop) {
    for (Value param : loop->params()) {
      Value initial = loop->arg(param->index());
      if (Value common = common_operand(loop, Op::continue_, param->index(), initial, param)) {
        replace_in_place(loop, param, common);
      }
    }
    drop_replaced(loop, Op::continue_);
    if (std::ranges::none_of(jumps_[loop], [](Value jump) { return jump->op == Op::continue_; }))
      become_scope(loop);
  }

  void forward_results(Instr* construct) {
    for (Value result : construct->results()) {
      if (Value common =
              common_operand(construct, Op::break_, result->index(), b_.undef(result->type), nullptr)) {
        replace_in_place(construct, result, common);
      }
    }
    drop_replaced(construct, Op::break_);
  }

  // Puts a region's instructions before `position`. Only its last instruction may break to its construct.
  void dissolve(Region& region, Instr* position) {
    Instr* construct = region.owner;
    Region& outer = *construct->parent;
    if (region.last->is_break_to(construct)) {
      for (Value result : construct->results()) result->replace_with(region.last->arg(result->index()));
      region.last->remove();
    } else {
      erase_from(position);
      position = nullptr;
    }
    shader_.set_results(construct, {});
    outer.splice_before(position, region.first, nullptr);
    changed_ = true;
  }

  // How many breaks to its construct a region holds.
  unsigned breaks_in(const Region& region) {
    return std::ranges::count_if(jumps_[region.owner], [&](const Instr* jump) {
      const Region* home = jump->parent;
      while (home != nullptr && home->owner != region.owner) home = home->owner->parent;
      return home == &region;
    });
  }

  bool leaves_only_at_end(const Region& region) {
    return breaks_in(region) == (region.last->is_break_to(region.owner) ? 1 : 0);
  }

  // Returns what is left of the scope.
  Instr* simplify_scope(Instr* scope) {
    Region& body = scope->region();
    if (leaves_only_at_end(body)) {
      dissolve(body, scope->next);
      scope->remove();
      return nullptr;
    }
    Instr* first_exit = ancestor_in(body, jumps_[scope].front());
    for (Instr* instr = body.first; instr != first_exit; instr = instr->next) {
      // The list of jumps is in program order except where code has moved, so make sure.
      if (instr->is(Trait::construct) &&
          any_inside(instr, [&](const Instr* i) { return i->is_break_to(scope); })) {
        first_exit = instr;
        break;
      }
    }
    changed_ |= first_exit != body.first;
    scope->parent->splice_before(scope, body.first, first_exit);
    Region* rest = first_exit->op == Op::if_ ? empty_arm_of_guard(first_exit) : nullptr;
    if (rest == nullptr) return scope;

    // scope { if c { A; break scope }; B } is if c { A } else { B }.
    rest->last->remove();
    rest->splice_before(nullptr, first_exit->next, nullptr);
    for (Instr* jump : jumps_[scope]) jump->set_target(first_exit);
    jumps_[first_exit] = std::move(jumps_[scope]);
    shader_.set_results(first_exit, scope->results());
    scope->parent->splice_before(scope, first_exit, nullptr);
    scope->remove();
    changed_ = true;
    return first_exit;
  }

  Region* empty_arm_of_guard(Instr* branch) {
    for (unsigned arm = 0; arm < 2 && branch->results().empty(); ++arm) {
      if (branch->region(arm).first->is_break_to(branch) && breaks_in(branch->region(1 - arm)) == 0) {
        return &branch->region(arm);
      }
    }
    return nullptr;
  }

  void simplify_if(Instr* branch) {
    if (convert_to_selects(branch) || empty_arm_of_guard(branch) != nullptr) return;
    // Where one arm never comes back, the other might as well follow the `if`. Where neither does, the one
    // that goes on round a loop is the main path.
    const unsigned preferred = branch->region(0).last->op == Op::continue_ ? 0 : 1;
    for (unsigned arm : {preferred, 1 - preferred}) {
      Region& main_path = branch->region(arm);
      if (breaks_in(branch->region(1 - arm)) != 0 || !leaves_only_at_end(main_path)) continue;
      dissolve(main_path, branch->next);
      b_.cursor = Cursor::end_of(main_path);
      jumps_[branch] = {b_.break_(branch)};
      return;
    }
  }

  bool convert_to_selects(Instr* branch) {
    size_t cost = branch->results().size();
    for (const Region& arm : branch->regions()) {
      if (!arm.last->is_break_to(branch)) return false;
      for (const Instr* instr = arm.first; instr != arm.last; instr = instr->next) {
        const bool is_dear = instr->is(Trait::expensive | Trait::cooperative) ||
                             (is_load(instr) && instr->space() != Space::argument);
        cost += is_free(instr) ? 0 : 1;
        if (!can_speculate(instr) || is_dear || cost > kMaxSpeculated) return false;
      }
    }
    if (cost > kMaxSpeculated ||
        std::ranges::any_of(branch->results(), [](Value v) { return !v->type.is_scalar(); })) {
      return false;
    }
    for (Region& arm : branch->regions()) {
      // That it does not wrap may have followed from the condition.
      for (Instr* instr : arm) instr->mode = instr->mode & (Mode::exact | Mode::keep_specials);
      branch->parent->splice_before(branch, arm.first, arm.last);
    }
    b_.stand_in_for(branch);
    for (Value result : branch->results()) {
      const unsigned i = result->index();
      result->replace_with(
          b_.select(branch->arg(0), branch->region(0).last->arg(i), branch->region(1).last->arg(i)));
    }
    branch->remove();
    changed_ = true;
    return true;
  }

  Shader& shader_;
  Builder b_;
  // The jumps seen so far to each construct; erased ones have no parent.
  ValueMap<Values> jumps_;
  Values kept_;
  Values scratch_;
  bool changed_ = false;
};

}  // namespace

bool simplify_control_flow(Shader& shader) { return ControlFlowSimplifier(shader).run(); }

}  // namespace tessera::opt
