// Chooses the code in which several slices take turns, instruction by instruction. One slice's chain of
// dependent instructions leaves most of a core idle; slices that run together also share scalar work,
// branches and uniform loads. The price is registers and code.
#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

// The most instructions that the copies of a phase may add up to.
constexpr uint32_t kMaxCopiedSize = 1000;
// The processor overlaps slices by itself when their chains are shorter than this, in cycles.
constexpr uint32_t kLongChain = 48;
// A few spills, which mostly fold into memory operands, cost less than waiting for a chain.
constexpr uint32_t kCheapSpills = 8;

uint32_t latency_of(const Instr* instr) {
  if (instr->is(Trait::expensive | Trait::reads)) return 12;
  if (instr->is(Trait::convergent)) return 5;
  const bool multiplies = instr->op == Op::imul || instr->op == Op::fmul || instr->op == Op::ffma;
  return multiplies || (instr->is(Trait::alu) && instr->type != instr->source_type()) ? 4 : 2;
}

// Neighbouring instructions of one region.
struct Stretch {
  Instr* first;
  Instr* end;
};

struct Load {
  uint32_t vector_ops = 0;
  uint32_t chain = 0;
  uint32_t registers = 0;
  bool has_atomic = false;
};

struct Candidate {
  Instr* first;
  uint32_t slices;
  bool is_loop;
};

class Interleaver {
 public:
  Interleaver(Shader& shader, const Capabilities& caps)
      : b_(shader),
        caps_(caps),
        most_(shader.subgroup_size / caps.lanes),
        lockstep_(find_lockstep(shader, caps.lanes, [](const Instr*, Level) { return false; })),
        uniformity_(shader, {.lanes = caps.lanes}),
        ready_(shader),
        seen_in_(shader) {}

  bool run() {
    visit_phases(b_.shader.body());
    return changed_;
  }

 private:
  void visit_phases(const Region& region) {
    Instr* first = region.first;
    for (Instr* instr : region) {
      if (lockstep_[instr] < Level::workgroup && !instr->is(Trait::jump)) continue;
      choose({first, instr});
      first = instr->next;
      if (instr->op == Op::collective) continue;
      for (const Region& inner : instr->regions()) visit_phases(inner);
    }
  }

  uint32_t registers_for(const Instr* value) const {
    if (uniformity_.is_uniform(value) || uniformity_.shape(value).is_certain() || value->op == Op::lanes)
      return 0;
    // With few vector registers there are no mask registers either.
    if (value->type == Scalar::boolean) return caps_.vector_registers < 32 ? 1 : 0;
    return value->type.is_none() || value->type.is_vector() ? 0 : value->type.bits() == 64 ? 2 : 1;
  }

  // Walks backwards for liveness, and takes nested code as if it stood in line.
  Load measure(Stretch stretch) {
    Values order;
    for (Instr* instr = stretch.first; instr != stretch.end; instr = instr->next) {
      for_each_inside(instr, [&](Instr* inner) { order.push_back(inner); });
      order.push_back(instr);
    }
    Load load;
    const uint32_t visit = ++visits_;
    uint32_t live = 0;
    for (auto instr = order.rbegin(); instr != order.rend(); ++instr) {
      uint32_t chain = 0;
      for (const Instr* value :
           (*instr)->is(Trait::construct) ? (*instr)->results() : ValueSpan(&*instr, 1)) {
        if (seen_in_[value] == visit) live -= registers_for(value), chain = std::max(chain, ready_[value]);
      }
      const bool is_vector_op = !uniformity_.is_uniform(*instr) && !uniformity_.shape(*instr).is_certain();
      if (is_vector_op && (*instr)->op != Op::extract) ++load.vector_ops, chain += latency_of(*instr);
      load.chain = std::max(load.chain, chain);
      load.has_atomic |= (*instr)->op == Op::atomic && (*instr)->space() == Space::global &&
                         uniformity_.level((*instr)->arg(Role::offset)) >= Level::subgroup;
      for (const Instr* arg : (*instr)->args()) {
        if (std::exchange(seen_in_[arg], visit) != visit) live += registers_for(arg), ready_[arg] = 0;
        ready_[arg] = std::max(ready_[arg], chain);
      }
      load.registers = std::max(load.registers, live);
    }
    return load;
  }

  uint32_t slices_that_fit(const Load& load) const {
    const uint32_t fitting = (caps_.vector_registers + kCheapSpills) / std::max(1U, load.registers);
    return is_coupled_ ? (fitting >= most_ ? most_ : 1) : std::min(most_, std::bit_floor(fitting));
  }

  // Lanes that wait for each other, or for another workgroup, gain nothing from company.
  static bool may_spin(const Instr* instr) {
    return (instr->is(Trait::addressed) && instr->is(Trait::writes) && !instr->type.is_none()) ||
           opt::has_access(instr, Access::ordered | Access::coherent);
  }

  // Returns whether the stretch holds a loop.
  bool find_candidates(Stretch stretch, bool is_loop) {
    bool has_loop = false, spins = false;
    uint32_t own_ops = 0;
    for (Instr* instr = stretch.first; instr != stretch.end; instr = instr->next) {
      own_ops += uniformity_.is_uniform(instr) ? 0 : 1;
      spins |= may_spin(instr);
      has_loop |= instr->op == Op::loop || instr->op == Op::collective;
      if (instr->op == Op::collective) continue;
      for (const Region& inner : instr->regions())
        has_loop |= find_candidates({inner.first, nullptr}, instr->op == Op::loop);
    }
    if (has_loop || own_ops == 0) return has_loop;
    const Load load = measure(stretch);
    const bool has_long_chain =
        load.chain > std::max(kLongChain, load.vector_ops) && 3 * own_ops > load.vector_ops;
    if ((is_loop && !spins && load.vector_ops != 0) || has_long_chain || load.has_atomic) {
      if (slices_that_fit(load) > 1) candidates_.push_back({stretch.first, slices_that_fit(load), is_loop});
    }
    return false;
  }

  void choose(Stretch phase) {
    uint32_t size = 0;
    is_coupled_ = false;
    auto count = [&](const Instr* instr) { size += uniformity_.level(instr) < Level::subgroup ? 1 : 0; };
    for (Instr* instr = phase.first; instr != phase.end; instr = instr->next) {
      count(instr);
      is_coupled_ |= lockstep_[instr] == Level::subgroup;
      if (instr->op != Op::collective) for_each_inside(instr, count);
    }
    uint32_t slices = std::min(most_, std::bit_floor(kMaxCopiedSize / std::max(1U, size)));
    if (slices < (is_coupled_ ? most_ : 2)) return;

    candidates_.clear();
    find_candidates(phase, false);
    const bool has_loop = std::ranges::any_of(candidates_, &Candidate::is_loop);
    for (const Candidate& candidate : candidates_) {
      if (candidate.is_loop || !has_loop) slices = std::min(slices, candidate.slices);
    }
    for (const Candidate& candidate : candidates_) {
      if (candidate.slices < slices) continue;
      b_.stand_in_for(candidate.first);
      b_.interleave(slices);
      changed_ = true;
    }
  }

  Builder b_;
  const Capabilities& caps_;
  const uint32_t most_;
  const ValueMap<Level> lockstep_;
  const analysis::Uniformity uniformity_;
  // For `measure`: the longest chain that waits for each value, and the walk that last met it.
  ValueMap<uint32_t> ready_;
  ValueMap<uint32_t> seen_in_;
  uint32_t visits_ = 0;
  // About the phase at hand: whether it has subgroup ops, and what would gain.
  bool is_coupled_ = false;
  std::vector<Candidate> candidates_;
  bool changed_ = false;
};

}  // namespace

bool interleave_slices(Shader& shader, const Capabilities& caps) {
  return shader.subgroup_size > caps.lanes && Interleaver(shader, caps).run();
}

}  // namespace tessera::simd
