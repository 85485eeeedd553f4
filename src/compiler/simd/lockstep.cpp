#include "compiler/simd/lockstep.h"

#include <algorithm>

namespace tessera::simd {

using namespace ir;

namespace {

class LockstepFinder {
 public:
  LockstepFinder(const Shader& shader, uint32_t lanes)
      : levels(shader, Level::slice),
        workgroup_(shader.invocations() > lanes ? Level::workgroup : Level::slice),
        subgroup_(shader.subgroup_size > lanes ? Level::subgroup : Level::slice),
        depth_(shader),
        is_left_(shader) {}

  // Returns the depth of the outermost construct that a jump inside goes to.
  uint32_t measure(const Instr* construct, uint32_t depth) {
    depth_[construct] = depth;
    uint32_t reach = depth;
    Level level = Level::slice;
    for (const Region& region : construct->regions()) {
      for (const Instr* instr : region) {
        if (instr->is(Trait::jump)) reach = std::min(reach, depth_[instr->target()]);
        if (is_cross_lane(instr)) {
          const bool spans_workgroup = instr->op == Op::workgroup_any ||
                                       (instr->has(Attribute::scope) && instr->scope() >= Scope::workgroup);
          levels[instr] = spans_workgroup ? workgroup_ : subgroup_;
        } else if (instr->is(Trait::construct)) {
          reach = std::min(reach, measure(instr, depth + 1));
        }
        level = std::max(level, levels[instr]);
      }
    }
    levels[construct] = level;
    is_left_[construct] = reach < depth;
    return reach;
  }

  void join(const Instr* construct, FunctionRef<bool(const Instr*, Level)> may_join) {
    const Level level = levels[construct];
    if (level == Level::slice || construct->op == Op::collective) return;
    for (const Region& region : construct->regions()) {
      for (const Instr* instr : region) {
        if (!instr->is(Trait::construct)) continue;
        if (is_left_[instr] && levels[instr] < level && may_join(instr, level)) levels[instr] = level;
        join(instr, may_join);
      }
    }
  }

  ValueMap<Level> levels;

 private:
  Level workgroup_, subgroup_;
  ValueMap<uint32_t> depth_;
  ValueMap<bool> is_left_;
};

}  // namespace

bool is_cross_lane(const Instr* instr) {
  return instr->is(Trait::convergent) || instr->op == Op::workgroup_any;
}

bool couples_subgroups(const Region& region) {
  for (const Instr* instr : region) {
    if (is_cross_lane(instr)) {
      if (!instr->has(Attribute::scope) || instr->scope() < Scope::workgroup) return true;
    } else if (std::ranges::any_of(instr->regions(), couples_subgroups)) {
      return true;
    }
  }
  return false;
}

bool is_cold(const Instr* instr) { return instr->parent->first->op == Op::unlikely; }

ValueMap<Level> find_lockstep(const Shader& shader, uint32_t lanes,
                              FunctionRef<bool(const Instr*, Level)> may_join) {
  LockstepFinder finder(shader, lanes);
  finder.measure(shader.entry(), 0);
  finder.join(shader.entry(), may_join);
  return std::move(finder.levels);
}

}  // namespace tessera::simd
