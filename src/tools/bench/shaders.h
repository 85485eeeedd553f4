// The SPIR-V that the build makes of shaders/*.comp.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tessera::bench {

std::span<const uint32_t> shader(std::string_view name);

}  // namespace tessera::bench
