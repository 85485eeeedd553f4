// The tables of LOP3 and PLOP3: a function of three inputs, applied to these three bytes.
#pragma once

#include <cstdint>

namespace tessera::sm90 {

inline constexpr uint8_t kFirst = 0xf0, kSecond = 0xcc, kThird = 0xaa;
inline constexpr uint8_t kInputs[] = {kFirst, kSecond, kThird};

// The table of the function `table` of three other functions.
constexpr uint8_t compose(uint8_t table, uint8_t first, uint8_t second, uint8_t third) {
  unsigned result = 0;
  for (unsigned bit = 0; bit < 8; ++bit) {
    const unsigned row = (first >> bit & 1) << 2 | (second >> bit & 1) << 1 | (third >> bit & 1);
    result |= (table >> row & 1) << bit;
  }
  return static_cast<uint8_t>(result);
}

}  // namespace tessera::sm90
