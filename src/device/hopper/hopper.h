// The Hopper device's one entry point.
#pragma once

#include "device/device.h"

namespace tessera::hopper {

// Adds an adapter for each H100 or H200, and a reason for whatever else it finds or misses.
void discover(const device::Settings& settings, device::Discovery& discovery);

}  // namespace tessera::hopper
