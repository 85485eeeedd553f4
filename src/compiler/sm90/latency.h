// The distances in cycles that the hardware needs, and does not enforce, between dependent instructions.
//
// A distance is the sum of the stall counts from the first instruction up to, but not including, the second.
// Where the first one uses scoreboards, the second waits for those instead.
#pragma once

#include "compiler/sm90/table.h"

namespace tessera::sm90 {

// Instructions with the same timing, where that is finer than their unit.
struct Timing {
  Timing() = default;
  Timing(Opcode opcode, Modifiers modifiers);

  Unit unit = Unit::alu;
  bool deep = false;  // A matrix multiply with the larger K.
};

// No distance is longer.
inline constexpr unsigned kMaxLatency = 24;
// From an instruction that counts up a scoreboard to one that waits for it.
inline constexpr unsigned kScoreboardLatency = 2;

unsigned read_after_write(Kind file, Timing writer, Timing reader);
unsigned guard_after_write(Kind file, Timing writer);
unsigned write_after_write(Kind file, Timing first, Timing second);
unsigned write_after_read(Kind file, Timing reader, Timing writer);
// The longest of those from a write.
unsigned longest_after_write(Kind file, Timing writer);

// For scheduling: the usual cycles until a result can be read, and until the unit takes another instruction.
unsigned typical_latency(Opcode opcode);
unsigned issue_interval(Opcode opcode);

}  // namespace tessera::sm90
