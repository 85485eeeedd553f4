// Conversions between double and the floating-point formats that shaders use.
#pragma once

#include <cstdint>

namespace tessera {

struct FloatFormat {
  uint8_t exponent_bits;
  uint8_t mantissa_bits;
  // E4M3 spends the top exponent on finite values: it has one NaN and no infinity.
  bool has_infinity = true;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

inline constexpr FloatFormat kFloat16{5, 10};
inline constexpr FloatFormat kBfloat16{8, 7};
inline constexpr FloatFormat kFloat32{8, 23};
inline constexpr FloatFormat kFloat64{11, 52};
inline constexpr FloatFormat kE4M3{4, 3, false};
inline constexpr FloatFormat kE5M2{5, 2};

enum class Rounding : uint8_t { nearest_even, toward_zero };

double decode_float(FloatFormat format, uint64_t bits);

// With `saturate`, overflow and infinities give the largest finite value.
uint64_t encode_float(FloatFormat format, double value, Rounding rounding = Rounding::nearest_even,
                      bool saturate = false);

}  // namespace tessera
