// Marks what effects depend on and removes the rest, so dead cycles through loops go too.
#include <algorithm>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

class DeadCodeRemover {
 public:
  explicit DeadCodeRemover(Shader& shader) : shader_(shader), is_live_(shader), jump_chain_(shader) {}

  bool run() {
    mark(shader_.entry());
    for_each(shader_.body(), [&](Instr* instr) {
      if (instr->is(Trait::jump)) jump_chain_[instr] = std::exchange(jump_chain_[instr->target()], instr);
      if (has_effect(instr)) mark(instr);
    });
    while (!pending_.empty()) {
      Instr* instr = pending_.back();
      pending_.pop_back();
      mark_needs(instr);
    }
    sweep(shader_.body());
    return changed_;
  }

 private:
  void mark(Instr* instr) {
    if (!std::exchange(is_live_[instr], true)) pending_.push_back(instr);
  }

  void mark_needs(const Instr* instr) {
    if (instr->parent != nullptr) mark(instr->parent->owner);
    if (instr->op == Op::param || instr->op == Op::result) return mark_sources(instr);
    // A loop's and a jump's operands are needed only if their parameter or result is.
    const bool passes_operands =
        instr->op == Op::loop || (instr->is(Trait::jump) && !instr->target()->is(Trait::callback));
    for (unsigned i = 0; !passes_operands && i < instr->arg_count(); ++i) mark(instr->arg(i));
    if (!instr->is(Trait::construct)) return;
    for (Instr* jump = jump_chain_[instr]; jump != nullptr; jump = jump_chain_[jump]) mark(jump);
  }

  void mark_sources(const Instr* value) {
    Instr* construct = value->target();
    mark(construct);
    const Op source = value->op == Op::param ? Op::continue_ : Op::break_;
    if (source == Op::continue_ && construct->op == Op::loop) mark(construct->arg(value->index()));
    for (Instr* jump = jump_chain_[construct]; jump != nullptr; jump = jump_chain_[jump]) {
      if (jump->op == source) mark(jump->arg(value->index()));
    }
  }

  // Those of `values` whose counterparts in `receivers` are live, unless that is all of them.
  bool filter(ValueSpan values, ValueSpan receivers) {
    kept_.clear();
    for (unsigned i = 0; i < receivers.size(); ++i) {
      if (is_live_[receivers[i]]) kept_.push_back(values[i]);
    }
    changed_ |= kept_.size() != receivers.size();
    return kept_.size() != receivers.size();
  }

  void sweep(Region& region) {
    for (Instr* instr : region) {
      if (!is_live_[instr]) {
        instr->remove();
        changed_ = true;
      } else if (instr->is(Trait::jump)) {
        const Instr* target = instr->target();
        if (filter(instr->args(), instr->op == Op::break_ ? target->results() : target->params())) {
          shader_.set_args(instr, kept_);
        }
      } else if (instr->is(Trait::construct)) {
        for (Region& inner : instr->regions()) sweep(inner);
        if (filter(instr->results(), instr->results())) shader_.set_results(instr, kept_);
        if (instr->op != Op::loop || !filter(instr->args(), instr->params())) continue;
        shader_.set_args(instr, kept_);
        filter(instr->params(), instr->params());
        shader_.set_params(instr, kept_);
      }
    }
  }

  Shader& shader_;
  ValueMap<bool> is_live_;
  // From a construct to a jump to it, and from each jump to the next.
  ValueMap<Instr*> jump_chain_;
  Values pending_;
  Values kept_;
  bool changed_ = false;
};

}  // namespace

bool remove_dead_code(Shader& shader) { return DeadCodeRemover(shader).run(); }

}  // namespace tessera::opt
