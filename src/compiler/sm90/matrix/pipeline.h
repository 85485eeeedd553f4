// A run of workgroup-scope multiplies, or steps, whose factors pass through a ring of slots in shared memory.
//
// Each step has a barrier. Before it, the step's slot is completed; after it, the multiply starts, and so
// do the copies for a step some way ahead. A multiply may still run while the next step begins, so the slot
// that those copies overwrite must be older than that one.
#pragma once

#include <array>

#include "compiler/sm90/matrix/lookahead.h"
#include "compiler/sm90/matrix/tile.h"

namespace tessera::sm90 {

struct Factor {
  enum class Source : uint8_t {
    registers,   // stays there
    resident,    // in a tile of its own, filled before the loop
    stored,      // from registers to the slot
    loaded,      // from memory to the slot, in its step
    prefetched,  // the same, some steps earlier
  };
  bool is_in_slot() const { return source >= Source::stored; }

  Source source = Source::stored;
  ir::Value matrix = nullptr;
  Tile tile;
};

struct Step {
  uint32_t slot_bytes() const;

  ir::Instr* muladd = nullptr;
  std::array<Factor, 2> factors;
  // Whether it may go on running until the next step has started.
  bool in_flight = false;
};

struct Pipeline {
  std::vector<Step> steps;
  // If the steps are the whole of a loop, the pipeline runs on across its iterations.
  std::optional<SimpleLoop> loop;
  // The loop's parameters that carry a multiply in flight.
  ir::Values params_in_flight;

  uint32_t slots = 1;
  uint32_t slot_bytes = 0;
  // How many steps ahead the copies run.
  uint32_t distance = 0;
  // Whether a second barrier, after the wait for the previous multiply, frees that one's slot at once.
  bool frees_early = false;
};

// Replaces the steps' multiplies. `ring` is the variable that holds the slots.
void emit_pipeline(ir::Shader& shader, const ProgramOrder& order, const Pipeline& pipeline, uint32_t ring);

ir::Value start_of(ir::Builder& b, uint32_t variable);
// Puts a factor in its tile, and waits for this invocation's share of it.
void fill_now(ir::Builder& b, const Factor& factor, bool from_memory);

}  // namespace tessera::sm90
