// Divides a predicated program into what runs once for the workgroup and phases: stretches that run for each
// slice in turn. Also decides how each value gets from its phase to later ones.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/capabilities.h"
#include "compiler/simd/homes.h"
#include "compiler/simd/lockstep.h"

namespace tessera::simd {

struct Phase {
  // Neighbours in one region, but for what has been found to run once, which stays behind.
  ir::Values instrs;
  // The jump or loop right after the phase whose operands it copies to their homes, if any.
  ir::Instr* feeds = nullptr;
  // How many slices an iteration runs: a subgroup's, or fewer where they are only interleaved.
  uint32_t slices = 1;
  // Values that are uniform over the workgroup, and used after the phase.
  ir::Values exports;
};

enum class Passage : uint8_t {
  visible,     // defined outside all phases, or used only in its own
  exported,    // a result of its phase's loop
  recomputed,  // in each phase that needs it
  stored,      // in a home
};

class PhasePlan {
 public:
  PhasePlan(ir::Shader& shader, const Capabilities& caps);

  const ir::ValueMap<Level> lockstep;
  const analysis::Uniformity uniformity;
  std::vector<Phase> phases;
  // The instructions that run once, in program order.
  ir::Values once;
  Homes homes;

  Passage passage(const ir::Instr* value) const { return passage_[value]; }
  // Whether a value is defined directly in this phase.
  bool is_in(const ir::Instr* value, const Phase& phase) const {
    return phase_of_[value] == &phase - phases.data();
  }

  // Whether it gathers a value from all slices, which is ready only when its phase has ended.
  static bool spans_phase(const ir::Instr* instr);
  // The parameters or results that a jump's or a loop's operands go to.
  static ir::ValueSpan receivers(const ir::Instr* instr);

 private:
  static constexpr int32_t kOutside = -1, kReceiver = -2;

  void visit(const ir::Region& region);
  void visit_synchronizing(ir::Instr* instr);
  void visit_construct(ir::Instr* construct);
  void add_to_phase(ir::Instr* instr);
  void feed(ir::Instr* instr);
  void open_phase();
  void close_phase();

  bool runs_once(const ir::Instr* instr);
  bool is_same_for_all_slices(const ir::Instr* instr) const;
  bool may_be_overwritten(const ir::Instr* load) const;
  void note_effects(const ir::Instr* instr);
  uint32_t recomputing_cost(const ir::Instr* instr) const;
  void use(ir::Value value);
  void use_operands(const ir::Instr* instr);

  const Capabilities& caps_;
  const uint32_t slices_, subgroup_slices_;
  ir::ValueMap<int32_t> phase_of_;
  ir::ValueMap<Passage> passage_;
  ir::ValueMap<uint8_t> cost_;

  // About the open phase.
  int32_t current_ = kOutside;
  // The bases that it stores to in the shared space; null for one that is not known.
  ir::Values written_bases_;
  bool writes_global_ = false;
  // How many vector registers hold what has been taken out of it.
  uint32_t hoisted_ = 0;
};

}  // namespace tessera::simd
