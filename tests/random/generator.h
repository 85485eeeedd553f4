// Writes seeded random GLSL compute shaders whose results are fully defined.
#pragma once

#include <cstdint>
#include <string>

namespace tessera::random {

// Binding 0 holds the input words. Binding 1 starts with shared counters, and then has words for each
// invocation. Four words are pushed.
inline constexpr uint32_t kInputWords = 4096, kCounters = 16, kWordsPerInvocation = 16, kWorkgroups = 3;

// In the source, a part that can be made simpler is written kOpen, the simpler text, kOr, the part, kClose.
inline constexpr char kOpen = '\1', kOr = '\2', kClose = '\3';

struct RandomShader {
  std::string source;
  uint32_t invocations;
  uint32_t subgroup_size;
};

RandomShader generate(uint32_t seed, uint32_t min_subgroup_size, uint32_t max_subgroup_size);

}  // namespace tessera::random
