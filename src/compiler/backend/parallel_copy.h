// Turns moves that happen at once into a sequence of copies and swaps.
#pragma once

#include <vector>

#include "compiler/backend/allocation.h"

namespace tessera::backend {

// No two moves have the same destination.
struct Move {
  Value value;
  uint16_t from;
  uint16_t to;
};

// Moves within a register file. A cycle goes through `spare`, or through swaps if that is kNoRegister.
void emit_register_moves(Function& function, std::vector<Move>& moves, uint16_t spare,
                         std::vector<Instruction*>& code);

// What moves between slots may overwrite.
struct SlotScratch {
  File file;  // Of the register that carries each value.
  uint16_t reg;
  Value occupant;      // Saved and restored if there is one.
  uint16_t free_slot;  // And the one after it.
};
void emit_slot_moves(Function& function, std::vector<Move>& moves, const SlotScratch& scratch,
                     std::vector<Instruction*>& code);

}  // namespace tessera::backend
