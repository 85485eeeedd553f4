<%!
from pathlib import Path
%>\
#include "device/profile.h"

namespace tessera::device {

std::span<const BuiltInProfile> built_in_profiles() {
  static constexpr BuiltInProfile kProfiles[] = {
% for name in names.split(","):
      {"${name}", R"json(${Path(directory, name + ".json").read_text(encoding="utf-8")})json"},
% endfor
  };
  return kProfiles;
}

}  // namespace tessera::device
