// A functional simulator of SM90 machine code. It is a test aid: it has no notion of time, and says nothing
// about speed.
//
// Where the hardware has a choice it takes the one likeliest to expose a fault: a warp runs as far as it can
// before the next starts, its parts meet as seldom or as often as they may, asynchronous work lands as late
// as allowed, and what was never written is poison.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "compiler/sm90/elf.h"
#include "compiler/sm90/table.h"
#include "util/function_ref.h"

namespace tessera::simulator {

// What would be a fault or a hang on the chip, or an instruction that is not simulated.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Decoded : sm90::Instruction {
  const sm90::OpcodeInfo* info;
  const sm90::Form* form;
  sm90::Opcode operation;  // Of a uniform instruction, its twin's.
};

struct Executable {
  explicit Executable(sm90::Module from);

  sm90::Module module;
  std::vector<Decoded> code;
};

// Global addresses are the host's own.
struct Range {
  uint64_t start = 0;
  uint64_t size = 0;
};

struct Grid {
  std::array<uint32_t, 3> groups{1, 1, 1};
  uint32_t shared_bytes = 0;
  std::span<const std::byte> arguments;
};

// The table allows every integer type with every operation; the chip does not.
bool is_legal_atomic(const sm90::Instruction& instruction);

// `find_allocation` gives the range that holds an address, or an empty one. Throws Fault.
void run(const Executable& executable, const Grid& grid, FunctionRef<Range(uint64_t)> find_allocation);

}  // namespace tessera::simulator
