<%!
from util.spirv_capabilities import optional_capabilities
%>\
#include "util/spirv_capabilities.h"

namespace tessera {
namespace {

struct Rule {
  uint32_t capability;
  const char* name;
  const char* enabled_by;
};

constexpr Rule kRules[] = {
% for capability in optional_capabilities(vk_xml, grammar):
  % for enabler in capability.enabled_by:
    {${capability.value}, "${capability.name}", "${enabler}"},
  % endfor
% endfor
};

}  // namespace

std::optional<std::string_view> missing_capability(std::span<const uint32_t> spirv,
                                                   FunctionRef<bool(std::string_view)> has) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kOpCapability = 2 << 16 | 17;
  for (size_t word = kHeaderWords; word + 1 < spirv.size() && spirv[word] == kOpCapability; word += 2) {
    const char* name = nullptr;
    bool allowed = false;
    for (const Rule& rule : kRules) {
      if (rule.capability != spirv[word + 1]) continue;
      name = rule.name;
      allowed = allowed || has(rule.enabled_by);
    }
    if (name && !allowed) return name;
  }
  return std::nullopt;
}

}  // namespace tessera
