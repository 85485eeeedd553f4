// What predication needs to know about a program's control flow, gathered before it starts rewriting.
#pragma once

#include <cstdint>

#include "compiler/analysis/uniformity.h"
#include "compiler/simd/lockstep.h"

namespace tessera::simd {

class Divergence {
 public:
  struct Construct {
    ir::Values jumps;
    uint32_t depth = 0;
    // The depth of the outermost construct that a divergent jump inside it goes to.
    uint32_t reach = UINT32_MAX;
    // Whether some break, or some continue, to it is divergent.
    bool waits_at_end = false;
    bool waits_to_continue = false;

    bool has_divergent_jump() const { return reach <= depth; }
    // Whether fewer invocations may come out at its end than went in.
    bool loses_invocations() const { return reach < depth; }
  };

  Divergence(const ir::Shader& shader, uint32_t lanes);

  Level lockstep(const ir::Instr* instr) const { return lockstep_[instr]; }
  Level level(const ir::Instr* value) const { return uniformity_.level(value); }
  // For a value, an `if` or a jump.
  bool is_uniform(const ir::Instr* instr) const { return uniformity_.is_uniform(instr); }
  bool has_shape(const ir::Instr* value) const { return uniformity_.shape(value).holds; }
  const Construct& operator[](const ir::Instr* construct) const { return constructs_[index_[construct]]; }

  // A rough count of the quarter cycles before a value is defined, in program order.
  uint32_t position(const ir::Instr* value) const { return position_[value]; }

 private:
  uint32_t cost_of(const ir::Instr* instr) const;
  uint32_t visit(const ir::Instr* construct, uint32_t depth);

  ir::ValueMap<Level> lockstep_;
  analysis::Uniformity uniformity_;
  std::vector<Construct> constructs_;
  ir::ValueMap<uint32_t> index_;
  ir::ValueMap<uint32_t> position_;
  uint32_t clock_ = 1;
};

}  // namespace tessera::simd
