// Runs a subgroup of several slices in straight-line code: from one cross-lane op to the next, a copy of the
// code for each slice in turn. Only what lives across those ops takes registers for all slices at once.
// After an `interleave`, the slices take turns at each instruction instead.
#pragma once

#include <span>
#include <vector>

#include "compiler/ir/walk.h"
#include "compiler/simd/lane_builder.h"
#include "compiler/simd/lockstep.h"

namespace tessera::simd {

class SubgroupUnroller {
 public:
  // `is_shared` holds for values that the whole subgroup agrees on, which get only one copy, and for atomics
  // that it can make as one.
  SubgroupUnroller(LaneBuilder& b, const ir::ValueMap<Level>& lockstep, const ir::ValueMap<bool>& is_shared);

  // Replaces the instructions from `first` up to `end`. `start` is the first slice's first invocation.
  void unroll(ir::Instr* first, ir::Instr* end, ir::Value start, uint32_t slices);

 private:
  void copy(const ir::Instr* first, const ir::Instr* end);
  bool is_joint(const ir::Instr* instr) const;
  void copy_for_slice(const ir::Instr* instr, uint32_t slice);
  void copy_joint(const ir::Instr* instr);
  void copy_construct(const ir::Instr* construct);
  void share(const ir::Instr* original, ir::Value copy);
  ir::Values passed(const ir::Instr* instr, ir::ValueSpan receivers) const;
  void receive(ir::ValueSpan receivers, FunctionRef<ir::Value(ir::Type)> add);

  LaneBuilder& b_;
  const ir::ValueMap<Level>& lockstep_;
  const ir::ValueMap<bool>& is_shared_;
  std::vector<ir::Cloner> cloners_;
  std::span<ir::Cloner> slices_;
  ir::Value start_ = nullptr;
};

}  // namespace tessera::simd
