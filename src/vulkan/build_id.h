// What tells this build of the driver from every other.
#pragma once

#include <array>
#include <cstdint>

namespace tessera::vulkan {

// The start of the linker's hash of the library.
std::array<uint8_t, 16> build_id();

}  // namespace tessera::vulkan
