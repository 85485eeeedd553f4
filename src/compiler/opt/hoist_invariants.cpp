// Loop-invariant code motion: each instruction moves, in one step, out of every loop that it can leave.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

class Hoister {
 public:
  explicit Hoister(Shader& shader) : depth_(shader), has_other_use_(shader) {
    for_each(shader.body(), [&](const Instr* instr) {
      for (unsigned i = 0; i < instr->arg_count(); ++i) {
        if (i != 1 || !instr->is(Trait::addressed)) has_other_use_[instr->arg(i)] = true;
      }
    });
  }

  // `floor` is the depth of the enclosing collective's region, which nothing may leave.
  bool visit(Region& region, uint32_t floor) {
    const auto depth = static_cast<uint32_t>(open_.size());
    bool changed = false;
    for (Instr* instr : region) {
      depth_[instr] = depth;
      if (!instr->is(Trait::construct)) {
        changed |= hoist(instr, floor);
        continue;
      }
      for (Value result : instr->results()) depth_[result] = depth;
      for (Value param : instr->params()) depth_[param] = depth + 1;
      open_.push_back(instr);
      for (Region& inner : instr->regions())
        changed |= visit(inner, instr->op == Op::collective ? depth + 1 : floor);
      open_.pop_back();
    }
    return changed;
  }

 private:
  // A constant added to an offset is free in an address, and would cost a register outside the loop.
  bool is_displacement(const Instr* instr) {
    return instr->op == Op::iadd && instr->arg(1)->is_constant() && !has_other_use_[instr];
  }

  bool hoist(Instr* instr, uint32_t floor) {
    if (!can_speculate(instr) || instr->is(Trait::cooperative)) return false;
    // A vec only names its components.
    if (instr->op == Op::vec || is_displacement(instr)) return false;
    uint32_t depth = floor;
    for (Value arg : instr->args()) depth = std::max(depth, depth_[is_displacement(arg) ? arg->arg(0) : arg]);
    bool is_conditional = false;
    uint32_t destination = depth_[instr];
    for (uint32_t level = destination; level-- > depth;) {
      const bool repeats = open_[level]->op == Op::loop || open_[level]->is(Trait::callback);
      is_conditional |= open_[level]->op == Op::if_;
      if (is_conditional && is_load(instr) && instr->space() != Space::argument) break;
      if (repeats) destination = level;
    }
    if (destination == depth_[instr]) return false;
    for (Value arg : instr->args()) {
      if (depth_[arg] > destination) move(arg, destination);
    }
    move(instr, destination);
    return true;
  }

  void move(Instr* instr, uint32_t depth) {
    instr->remove();
    open_[depth]->parent->insert_before(open_[depth], instr);
    depth_[instr] = depth;
  }

  // The constructs around the current instruction, outermost first.
  Values open_;
  // How many constructs are around each value.
  ValueMap<uint32_t> depth_;
  ValueMap<bool> has_other_use_;
};

}  // namespace

bool hoist_invariants(Shader& shader) { return Hoister(shader).visit(shader.body(), 0); }

}  // namespace tessera::opt
