#include "device/device.h"

#include "device/cpu/adapter.h"
#include "device/hopper/hopper.h"
#include "device/settings.h"

namespace tessera::device {

std::optional<uint32_t> Program::group_count_offset() const {
  for (const Argument& argument : kernel_->arguments) {
    if (argument.kind == ArgumentKind::group_count) return argument.offset;
  }
  return std::nullopt;
}

Discovery discover(const Settings& settings) {
  Discovery discovery;
  // An application would pick the GPU, and so escape what the user asked for.
  if (settings.show_cpu && (settings.check || !settings.profile.empty())) {
    discovery.passed_over.emplace_back("Hopper: TESSERA_CHECK and TESSERA_PROFILE are for the CPU device");
  } else if (settings.show_hopper) {
    hopper::discover(settings, discovery);
  }
  if (settings.show_cpu) cpu::discover(settings, discovery);
  return discovery;
}

}  // namespace tessera::device
