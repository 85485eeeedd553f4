#include "util/float_formats.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tessera {
namespace {

TEST(FloatFormats, EveryNumberSurvivesARoundTrip) {
  for (FloatFormat format : {kFloat16, kBfloat16, kE4M3, kE5M2}) {
    for (uint64_t bits = 0; bits < 2U << (format.exponent_bits + format.mantissa_bits); ++bits) {
      const double value = decode_float(format, bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(encode_float(format, value), bits);
    }
  }
}

TEST(FloatFormats, TiesGoToEven) {
  EXPECT_EQ(encode_float(kFloat16, 2049), 0x6800);
  EXPECT_EQ(encode_float(kFloat16, 2051), 0x6802);
  EXPECT_EQ(encode_float(kFloat16, 0x1p-25), 0);
  EXPECT_EQ(encode_float(kFloat16, 0x1.8p-24), 2);
}

TEST(FloatFormats, Overflow) {
  EXPECT_EQ(encode_float(kFloat16, 65520), 0x7c00);
  EXPECT_EQ(encode_float(kFloat16, 1e9, Rounding::toward_zero), 0x7bff);
  EXPECT_EQ(encode_float(kE4M3, 1000), 0x7f);
  EXPECT_EQ(decode_float(kE4M3, encode_float(kE4M3, -1000, Rounding::nearest_even, true)), -448);
}

}  // namespace
}  // namespace tessera
