// What a target can do. Shared passes read this, and never ask which target they serve.
#pragma once

#include <cstdint>

namespace tessera {

struct Capabilities {
  // The lanes that one machine instruction works on.
  uint32_t lanes = 32;
  // Registers for values that differ between lanes, each with 32 bits per lane.
  uint32_t vector_registers = 32;
  // The most that one invocation should load or store at once.
  uint32_t widest_access = 16;
};

}  // namespace tessera
