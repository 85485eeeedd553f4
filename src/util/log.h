// Messages for the user.
#pragma once

#include <cstdio>
#include <string_view>

namespace tessera {

// One call to stdio, so that lines from several threads don't mix.
inline void log_line(std::string_view message) {
  std::fprintf(stderr, "tessera: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tessera
