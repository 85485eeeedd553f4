// Wraps SM90 code in the ELF module that cuModuleLoadData takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "compiler/sm90/instruction.h"

namespace tessera::sm90 {

// A kernel called "main", whose one parameter is the argument block.
struct Module {
  std::vector<Word> code;
  uint32_t registers = 0;        // For each thread, with the two that the hardware keeps.
  uint32_t stack_size = 0;       // Bytes of local memory for each thread, below the stack pointer.
  uint32_t barriers = 0;         // One past the highest that BAR names.
  uint32_t argument_size = 0;    // Bytes
  uint32_t threads = 0;          // In a workgroup, all along x.
  bool moves_registers = false;  // Uses USETMAXREG.
};

std::vector<std::byte> write_elf(const Module& module);
// The inverse, for modules that write_elf made.
Module read_elf(std::span<const std::byte> image);

}  // namespace tessera::sm90
