// Which features allow each SPIR-V capability, as vk.xml says.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "util/function_ref.h"

namespace tessera {

// The first capability that the module declares, and that nothing allows for which `has` holds. That is asked
// about features, extensions, float controls and VK_SUBGROUP_FEATURE bits, by name.
std::optional<std::string_view> missing_capability(std::span<const uint32_t> spirv,
                                                   FunctionRef<bool(std::string_view)> has);

}  // namespace tessera
