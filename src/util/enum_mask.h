// Lets an `enum class` be used as a set of bits.
#pragma once

#define TESSERA_ENUM_MASK(Enum)                                       \
  constexpr Enum operator|(Enum a, Enum b) {                          \
    return Enum(static_cast<unsigned>(a) | static_cast<unsigned>(b)); \
  }                                                                   \
  constexpr Enum operator&(Enum a, Enum b) {                          \
    return Enum(static_cast<unsigned>(a) & static_cast<unsigned>(b)); \
  }                                                                   \
  constexpr bool any(Enum bits) { return bits != Enum{}; }
