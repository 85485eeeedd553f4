// Which invocations agree on each value, and on each jump.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/analysis/lane_shape.h"
#include "compiler/ir/ir.h"

namespace tessera::analysis {

// Groups of invocations, smallest first. A slice is those that one machine instruction works on: a whole
// subgroup on a GPU.
enum class Level : uint8_t { invocation, slice, subgroup, workgroup };

inline Level level_of(ir::Scope scope) {
  return scope >= ir::Scope::workgroup ? Level::workgroup : Level::subgroup;
}

inline bool has_equal_elements(const ir::Instr* matrix) {
  return matrix->op == ir::Op::cmat_reduce &&
         matrix->reduction() == (ir::Reduction::row | ir::Reduction::column);
}

struct UniformityOptions {
  // The lanes of a slice, at most kMaxLanes. With 0 only uniform values have shapes.
  uint32_t lanes = 0;
  // Whether a value with a uniform shape is uniform even if its operands are not, as with index / lanes.
  bool shapes_decide = false;
  // For a program that is about to be predicated: the group that runs each construct in lockstep. What is
  // less uniform than a construct needs then counts as not uniform at all.
  const ir::ValueMap<Level>* lockstep = nullptr;
};

// Describes the entry point as it was; values made later count as not uniform, except constants.
class Uniformity {
 public:
  explicit Uniformity(const ir::Shader& shader, const UniformityOptions& options = {});

  // For a value: the widest group whose active invocations all have the same.
  // For an `if`: the widest group whose active invocations all take the same arm.
  // For a jump: the widest group in which, if one takes it, so do all that are still on their way to its
  // target. Those that wait at a construct in between are on their way.
  Level level(const ir::Instr* instr) const {
    return instr->is_constant() || instr->is_undef() ? Level::workgroup : facts_[instr].level;
  }
  bool is_uniform(const ir::Instr* instr) const { return level(instr) >= Level::slice; }

  // The widest group whose invocations all run the instruction together, if any does.
  Level convergence(const ir::Instr* instr) const { return convergence_[instr]; }

  LaneShape shape(const ir::Instr* value) const { return fact(value).shape; }

 private:
  struct Fact {
    LaneShape shape;
    // The bits of an i32 that may differ within a subgroup.
    uint32_t subgroup_bits = ~0U;
    Level level = Level::invocation;
    // A parameter or a result that has had no value so far, or only undef.
    bool is_unset = false;

    bool operator==(const Fact&) const = default;
  };

  // A construct around the instruction at hand.
  struct Frame {
    ir::Instr* construct;
    // Who has stayed together in this arm, scope or iteration so far; and the same over all frames up to
    // this.
    Level together;
    Level convergence;
    // Where the jumps to it start in `jumps_`.
    size_t first_jump;
    // Whether its condition has no shape at all.
    bool follows_data;
  };

  struct Jump {
    const ir::Instr* instr;
    // Values that are defined deeper than this may come from different iterations.
    uint32_t stable_depth;
    bool follows_data;
  };

  Fact fact(const ir::Instr* value) const;
  static Fact at_level(Level level);
  static Fact capped(Fact fact, Level level);
  static Fact meet(const Fact& a, const Fact& b);
  Level lockstep(const ir::Instr* construct) const;

  void visit(const ir::Region& region);
  void visit_construct(ir::Instr* construct);
  void visit_regions(ir::Instr* construct);
  void visit_jump(const ir::Instr* jump);
  Fact merged(const Frame& frame, ir::Op jump_op, unsigned index) const;
  Fact of_alu(const ir::Instr* instr);
  uint32_t subgroup_bits(const ir::Instr* instr) const;
  Fact of_intrinsic(const ir::Instr* instr);

  const ir::Shader& shader_;
  UniformityOptions options_;
  LaneShapes shapes_;
  ir::ValueMap<Fact> facts_;
  ir::ValueMap<Level> convergence_;
  // For a loop, who has stayed together over its iterations.
  ir::ValueMap<Level> iterating_;
  // How many constructs are around each value.
  ir::ValueMap<uint32_t> depth_;
  std::vector<Frame> frames_;
  std::vector<Jump> jumps_;
  unsigned loop_depth_ = 0;
  bool changed_ = false;
};

}  // namespace tessera::analysis
