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
  if (settings.show_hopper) hopper::discover(settings, discovery);
  if (settings.show_cpu) cpu::discover(settings, discovery);
  return discovery;
}

}  // namespace tessera::device
