// Builds messages from strings and numbers.
#pragma once

#include <string>
#include <type_traits>

namespace tessera {

// Joins strings, characters, numbers and anything that has a to_string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  auto append = [&]<class Part>(const Part& part) {
    using std::to_string;
    if constexpr (std::is_same_v<Part, char> || std::is_convertible_v<Part, std::string_view>) {
      text += part;
    } else {
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace tessera
