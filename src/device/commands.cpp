#include "device/commands.h"

#include <algorithm>
#include <cstring>

namespace tessera::device {

void copy_on_host(const Copy& copy, uint64_t begin, uint64_t end) {
  while (begin < end) {
    const uint64_t row = begin / copy.row_size, column = begin % copy.row_size;
    auto pointer = [&](const Copy::Side& side) {
      return reinterpret_cast<void*>(side.address + row / copy.rows * side.slice_pitch +
                                     row % copy.rows * side.row_pitch + column);
    };
    const uint64_t size = std::min(copy.row_size - column, end - begin);
    std::memmove(pointer(copy.to), pointer(copy.from), size);
    begin += size;
  }
}

}  // namespace tessera::device
