// Computes values before their time: further down a region, or in a later iteration of a loop.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/opt/loops.h"

namespace tessera::sm90 {

// Each instruction's place in the program, from 1. Parameters and results have their construct's.
using ProgramOrder = ir::ValueMap<uint32_t>;
ProgramOrder number_instructions(const ir::Shader& shader);

// Whether a jump inside the construct goes to one around it.
bool jumps_out(const ir::Instr* construct);

// A loop that goes round only from its end, and is left only at its guards.
struct SimpleLoop {
  ir::Instr* loop;
  ir::Instr* back_edge;
  std::vector<opt::Guard> guards;

  static std::optional<SimpleLoop> of(ir::Instr* loop);
};

class Lookahead {
 public:
  // Whatever precedes `start` is known. If that is a loop, `params` are those of iteration 0.
  Lookahead(ir::Builder& b, const ProgramOrder& order, const ir::Instr* start, ir::ValueSpan params = {})
      : b_(b), order_(order), start_(start), params_(params.begin(), params.end()) {}

  // Whether it follows from what is known by arithmetic alone, in every iteration.
  bool can_compute(ir::Value value) const;
  bool is_known(const ir::Instr* value) const { return order_[value] < order_[start_]; }

  // These emit at the builder's cursor, which must go on seeing what they have emitted before.
  ir::Value value(ir::Value original, uint32_t iteration);
  // A copy of a load that stands in no region.
  ir::Instr* detached(const ir::Instr* load, uint32_t iteration);
  // Whether the loop gets from `from` in iteration 0 to `to` in a later one, or in the same.
  ir::Value reaches(const SimpleLoop& loop, const ir::Instr* from, const ir::Instr* to, uint32_t iteration);

 private:
  ir::Builder& b_;
  const ProgramOrder& order_;
  const ir::Instr* start_;
  ir::Values params_;
  // By iteration, then value.
  std::unordered_map<uint64_t, ir::Value> computed_;
};

// The spaces of memory that something may read or change, as a barrier names them.
ir::Orders spaces_read(const ir::Instr* load);
ir::Orders spaces_changed(const ir::Instr* instr);

}  // namespace tessera::sm90
