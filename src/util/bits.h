// Integer arithmetic on sizes and bit fields.
#pragma once

#include <cstdint>
#include <type_traits>

namespace tessera {

template <class T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T align_up(T value, std::type_identity_t<T> alignment) {
  return divide_up(value, alignment) * alignment;
}

constexpr uint64_t low_mask(unsigned bits) { return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1; }

constexpr int64_t sign_extend(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

}  // namespace tessera
