// The CPU device: this host's cores and memory.
#pragma once

#include "device/device.h"
#include "device/settings.h"

namespace tessera::cpu {

void discover(const device::Settings& settings, device::Discovery& discovery);

}  // namespace tessera::cpu
