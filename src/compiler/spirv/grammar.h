// What Khronos' grammar says about instructions and enumerants.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tessera::spirv {

struct OpcodeInfo {
  const char* name = nullptr;  // null if the grammar has no such opcode
  bool has_type = false;
  bool has_result = false;
};

OpcodeInfo opcode_info(uint32_t opcode);

// The name of a value of an operand kind, such as "BuiltIn", or else its number.
std::string enumerant_name(std::string_view kind, uint32_t value);

}  // namespace tessera::spirv
