// The reference interpreter. It runs the IR at any stage, a whole workgroup at a time in lock step.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "compiler/ir/ir.h"
#include "compiler/lower/cmat/layout.h"

namespace tessera::interp {

struct Binding {
  uint32_t set = 0;
  uint32_t binding = 0;
  uint32_t index = 0;
  std::span<std::byte> memory;
};

// Global addresses are the host's.
struct Environment {
  // The argument block; until arguments are lowered, the push constants.
  std::span<const std::byte> arguments{};
  // These two serve only until arguments are lowered.
  std::span<const Binding> buffers{};
  std::array<uint32_t, 3> workgroup_count{1, 1, 1};

  // How many lanes run a `collective` region.
  uint32_t native_lanes = 16;
  // Who owns which element of a cooperative matrix that is not lowered.
  cmat::LayoutRule layouts = cmat::linear_layout;
};

// Runs `count` workgroups: `first`, then x + 1 and so on. Many threads may run one shader. Throws
// CompileError at an op that means nothing until it is lowered, such as an image's.
void run(const ir::Shader& shader, const Environment& environment, std::array<uint32_t, 3> first,
         uint32_t count);

// Runs all of Environment::workgroup_count.
void run(const ir::Shader& shader, const Environment& environment);

}  // namespace tessera::interp
