// The kernels that do copies, fills, updates and timestamps, so that graphs hold nothing but kernels.
#pragma once

#include <array>
#include <cstdint>

#include "tessera/kernel.h"

namespace tessera::hopper {

enum class Builtin : uint8_t { copy_1, copy_4, copy_16, fill_4, fill_16, update, timestamp };
inline constexpr size_t kBuiltinCount = 7;

// Each invocation moves one unit: of the size in the name, or a byte for `update`.
inline constexpr uint32_t kBuiltinInvocations = 256;

// Their push constants. Workgroups along y and z take the rows and the slices.
struct CopyArguments {
  uint64_t to, to_row_pitch, to_slice_pitch;
  uint64_t from, from_row_pitch, from_slice_pitch;
  uint32_t size;
};
struct FillArguments {
  std::array<uint32_t, 4> pattern;
  uint64_t to;
  uint32_t size;
};
struct UpdateArguments {
  uint64_t to;
  uint32_t size;
  std::array<std::byte, 244> data;
};
struct TimestampArguments {
  uint64_t to;
};

Kernel compile_builtin(Builtin which);

}  // namespace tessera::hopper
