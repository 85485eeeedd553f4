<%!
from compiler.sm90.generate import MODIFIERS
from compiler.sm90.isa import ROWS, SPECIAL_REGISTERS
%>\
#pragma once

#include <cstdint>

namespace tessera::sm90 {

enum class Opcode : uint8_t {
% for row in ROWS:
  ${row.name},  // ${row.syntax}
% endfor
};
inline constexpr unsigned kOpcodeCount = ${len(ROWS)};

enum class SpecialRegister : uint8_t {
% for name, number in SPECIAL_REGISTERS.items():
  ${name.lower().replace(".", "_")} = ${hex(number)},
% endfor
};

// A run of an instruction's 128 bits, which lies within one half.
struct Field {
  uint8_t position = 0;
  uint8_t width = 0;
};

// The modifiers of one bit, each by its position.
enum class Flag : uint8_t {
% for modifier in MODIFIERS.values():
% if modifier.is_flag:
  ${modifier.name} = ${modifier.position},
% endif
% endfor
};
% for modifier in MODIFIERS.values():
% if not modifier.is_flag:

enum class ${modifier.name} : uint8_t { ${", ".join(f"{c.name} = {c.value}" for c in modifier.choices)} };
constexpr Field field_of(${modifier.name}) { return {${modifier.position}, ${modifier.width}}; }
% endif
% endfor

}  // namespace tessera::sm90
