// Turns allocated machine IR into bytes.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "compiler/backend/passes.h"
#include "compiler/x86/assembler.h"

namespace tessera::x86 {

struct Code {
  std::vector<std::byte> bytes;
  std::string listing;
  uint32_t instruction_count = 0;
  uint32_t frame_size = 0;  // Scratch bytes that come before the workgroup's memory.
};

Code emit_code(const backend::Function& function, const backend::Allocation& allocation, ConstantPool& pool,
               unsigned vector_width, bool keep_listing);

}  // namespace tessera::x86
