// Code next to a subgroup op is copied for each of the subgroup's slices. Where that is a lot of code, a
// barrier on either side makes it a loop over single slices instead.
#include <span>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// The most instructions that copying a stretch may add.
constexpr uint32_t kMaxAddedSize = 256;

class Isolator {
 public:
  Isolator(Shader& shader, uint32_t lanes)
      : b_(shader),
        copies_(shader.subgroup_size / lanes - 1),
        lockstep_(find_lockstep(shader, lanes, [](const Instr*, Level) { return false; })),
        uniformity_(shader) {}

  bool visit(Region& region) {
    // A barrier that only some invocations reach would cost masks over the whole workgroup.
    auto fence_off = [&](Instr* position) {
      if (uniformity_.convergence(position) < Level::workgroup) return false;
      b_.stand_in_for(position);
      b_.barrier(Scope::workgroup, Orders::none);
      return true;
    };
    bool changed = false;
    uint32_t size = 0;
    Instr* first = region.first;
    auto count = [&](const Instr* instr) { size += uniformity_.level(instr) < Level::subgroup ? 1 : 0; };
    for (Instr* instr : region) {
      if (lockstep_[instr] == Level::slice && !instr->is(Trait::jump)) {
        count(instr);
        for_each_inside(instr, count);
        continue;
      }
      if (size * copies_ > kMaxAddedSize && fence_off(instr)) changed |= fence_off(first);
      size = 0;
      first = instr->next;
      for (Region& inner : instr->op != Op::collective ? instr->regions() : std::span<Region>{})
        changed |= visit(inner);
    }
    return changed;
  }

 private:
  Builder b_;
  const uint32_t copies_;
  const ValueMap<Level> lockstep_;
  const analysis::Uniformity uniformity_;
};

}  // namespace

bool isolate_large_code(Shader& shader, uint32_t lanes) {
  return shader.subgroup_size > lanes && couples_subgroups(shader.body()) &&
         Isolator(shader, lanes).visit(shader.body());
}

}  // namespace tessera::simd
