// What the operating system says about the machine, and lets this process have of it.
#pragma once

#include <cstdint>
#include <string>

namespace tessera::cpu {

// The lesser of the affinity mask's size and the cgroup's quota.
uint32_t usable_threads();

uint64_t total_memory();
uint64_t available_memory();

std::string processor_name();

}  // namespace tessera::cpu
