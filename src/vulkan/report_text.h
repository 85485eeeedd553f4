// Turns the records of a report buffer into sentences.
#pragma once

#include <cstdint>
#include <string>

#include "tessera/kernel.h"

namespace tessera::vulkan {

std::string describe_fault(const Kernel& kernel, uint32_t site, const FaultRecord& record);

// As GL_EXT_debug_printf says, from a log entry's components.
std::string format_print(const PrintFormat& format, const uint64_t* components);

}  // namespace tessera::vulkan
