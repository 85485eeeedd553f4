<%! from compiler.x86.isa import FLAGS, INSTRUCTIONS %>\
#pragma once

#include <cstdint>

namespace tessera::x86 {

enum class Opcode : uint16_t {
% for instruction in INSTRUCTIONS:
  ${instruction.name},
% endfor
};

inline constexpr unsigned kOpcodeCount = ${len(INSTRUCTIONS)};

// Described in isa_model.py.
enum OpcodeFlag : uint16_t {
% for bit, flag in enumerate(FLAGS):
  k${flag.title().replace("_", "")} = 1 << ${bit},
% endfor
};

}  // namespace tessera::x86
