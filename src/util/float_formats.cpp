#include "util/float_formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "util/bits.h"

namespace tessera {
namespace {

uint64_t top_exponent(FloatFormat format) { return low_mask(format.exponent_bits) << format.mantissa_bits; }

uint64_t quiet_nan(FloatFormat format) {
  const uint64_t payload =
      format.has_infinity ? uint64_t{1} << (format.mantissa_bits - 1) : low_mask(format.mantissa_bits);
  return top_exponent(format) | payload;
}

// The encoding that follows the largest finite one: infinity, or NaN where there is none.
uint64_t overflow(FloatFormat format) {
  return format.has_infinity ? top_exponent(format) : quiet_nan(format);
}

// Rounds a finite magnitude in integer arithmetic, so the host's rounding mode has no say.
uint64_t round_magnitude(FloatFormat format, uint64_t double_bits, Rounding rounding) {
  const int exponent = static_cast<int>(double_bits >> 52) - kFloat64.bias() + format.bias();
  const int shift = 52 - format.mantissa_bits + std::max(0, 1 - exponent);
  if (shift > 53) return 0;
  const uint64_t significand = (double_bits & low_mask(52)) | (uint64_t{1} << 52);
  uint64_t kept = significand >> shift;
  const uint64_t dropped = significand & low_mask(shift);
  if (rounding == Rounding::nearest_even && dropped + (kept & 1) > uint64_t{1} << (shift - 1)) ++kept;
  // The leading one carries into the exponent, and so does a mantissa that rounded up to 2.
  return (static_cast<uint64_t>(std::max(0, exponent - 1)) << format.mantissa_bits) + kept;
}

}  // namespace

double decode_float(FloatFormat format, uint64_t bits) {
  if (format.mantissa_bits == kFloat64.mantissa_bits) return std::bit_cast<double>(bits);
  if (format.mantissa_bits == kFloat32.mantissa_bits)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const unsigned sign_position = format.exponent_bits + format.mantissa_bits;
  const uint64_t magnitude = bits & low_mask(sign_position);
  const double sign = (bits >> sign_position & 1) != 0 ? -1 : 1;
  if (magnitude >= overflow(format)) {
    const bool infinite = format.has_infinity && magnitude == overflow(format);
    return std::copysign(infinite ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN(), sign);
  }
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint64_t leading = exponent != 0 ? uint64_t{1} << format.mantissa_bits : 0;
  const auto significand = static_cast<double>(leading | (magnitude & low_mask(format.mantissa_bits)));
  return sign * std::ldexp(significand, std::max(exponent, 1) - format.bias() - format.mantissa_bits);
}

uint64_t encode_float(FloatFormat format, double value, Rounding rounding, bool saturate) {
  const auto bits = std::bit_cast<uint64_t>(value);
  if (format.mantissa_bits == kFloat64.mantissa_bits) return bits;
  const uint64_t sign = bits >> 63 << (format.exponent_bits + format.mantissa_bits);
  if (std::isnan(value)) return sign | quiet_nan(format);
  const bool infinite = std::isinf(value);
  const uint64_t magnitude =
      infinite ? overflow(format) : round_magnitude(format, bits & low_mask(63), rounding);
  const bool stays_finite = saturate || (rounding == Rounding::toward_zero && !infinite);
  return sign | std::min(magnitude, overflow(format) - (stays_finite ? 1 : 0));
}

}  // namespace tessera
