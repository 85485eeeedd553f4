// Instruction selection: from legal SIMD form to machine IR, for AVX-512 and AVX2 alike.
#pragma once

#include "compiler/backend/machine.h"
#include "compiler/ir/ir.h"
#include "compiler/x86/assembler.h"
#include "tessera/target.h"

namespace tessera::x86 {

void select_instructions(const ir::Shader& shader, const Target& target, backend::Function& function,
                         ConstantPool& pool);

}  // namespace tessera::x86
