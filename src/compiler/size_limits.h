// How large a shader may be. Each limit is far above real use, and bounds the compiler's time and memory.
#pragma once

#include <cstdint>

namespace tessera {

inline constexpr uint32_t kMaxModuleBytes = 64 << 20;
inline constexpr uint32_t kMaxIdBound = (1 << 22) - 1;
// Of control flow, counted through calls; and of types.
inline constexpr uint32_t kMaxNesting = 255;
// After inlining, with composites taken apart.
inline constexpr uint32_t kMaxInstructions = 1 << 20;
// Of one variable, and of all constant tables together.
inline constexpr uint32_t kMaxVariableBytes = 16 << 20;
inline constexpr uint32_t kMaxPushConstantBytes = 4096;
inline constexpr uint32_t kMaxInvocations = 1024;
inline constexpr uint32_t kMaxTensorDimensions = 5;

}  // namespace tessera
