// What the `fold` expressions of the op tables call.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "compiler/ir/type.h"
#include "util/bits.h"

namespace tessera::ir {

__extension__ using UnsignedWide = unsigned __int128;
__extension__ using SignedWide = __int128;

inline SignedWide saturate_signed(SignedWide value, unsigned bits) {
  const SignedWide largest = low_mask(bits - 1);
  return std::clamp(value, -largest - 1, largest);
}

inline uint64_t reverse_bits(uint64_t value, unsigned bits) {
  uint64_t reversed = 0;
  for (unsigned i = 0; i < bits; ++i) reversed = reversed << 1 | (value >> i & 1);
  return reversed;
}

inline uint64_t dot_packed(uint64_t a, bool a_signed, uint64_t b, bool b_signed, unsigned bits) {
  auto field = [&](uint64_t word, bool is_signed) {
    return is_signed ? static_cast<uint64_t>(sign_extend(word, bits)) : word & low_mask(bits);
  };
  uint64_t sum = 0;
  for (unsigned shift = 0; shift < 32; shift += bits)
    sum += field(a >> shift, a_signed) * field(b >> shift, b_signed);
  return sum;
}

// An f32 result is rounded once, not through a double.
inline double fused_multiply_add(double a, double b, double c, unsigned bits) {
  if (bits != 32) return std::fma(a, b, c);
  return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
}

inline double dot_bfloat16(uint64_t a, uint64_t b, double sum) {
  for (unsigned shift : {16, 0}) {
    sum = fused_multiply_add(decode_float(kBfloat16, a >> shift & 0xffff),
                             decode_float(kBfloat16, b >> shift & 0xffff), sum, 32);
  }
  return sum;
}

inline std::pair<double, int> split_exponent(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return {mantissa, exponent};
}

inline double round_to(Scalar type, double value, Rounding rounding, bool saturate) {
  return float_value(type, encode_float(float_format(type), value, rounding, saturate));
}

inline double quantize_to_f16(double value) {
  if (std::fabs(value) < 0x1p-14) return std::copysign(0.0, value);
  return round_to(Scalar::f16, value, Rounding::nearest_even, false);
}

// For a narrower result, the bits that a double cannot hold become one sticky bit, so it is rounded once.
inline double to_double(SignedWide value, Scalar result) {
  auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  if (result != Scalar::f64 && magnitude >> 53 != 0 && (magnitude & low_mask(11)) != 0) {
    magnitude = (magnitude & ~low_mask(11)) | 1U << 11;
  }
  return value < 0 ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

inline SignedWide truncate_to_integer(double value) {
  return std::fabs(value) < 0x1p64 ? static_cast<SignedWide>(value) : 0;
}

}  // namespace tessera::ir
