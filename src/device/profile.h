// Profiles: JSON descriptions of other devices, which the CPU device can present in place of its own.
#pragma once

#include <span>
#include <stdexcept>
#include <string_view>

#include "device/device.h"

namespace tessera::device {

// The message gives the mistake's place in the file.
class ProfileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct BuiltInProfile {
  std::string_view name;
  std::string_view json;
};

std::span<const BuiltInProfile> built_in_profiles();

// Short enough to type.
uint32_t random_seed();

// `choice` is a built-in name or a file. One that is scrambled takes a random seed, unless ":SEED" follows.
// Leaves the properties as they were if it throws.
void apply_profile(std::string_view choice, Properties& properties);

}  // namespace tessera::device
