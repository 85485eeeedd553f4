#include "compiler/lower/images/texels.h"

#include <algorithm>
#include <bit>

#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::images {
namespace {

using namespace ir;

struct NamedFormat {
  uint32_t image_format;
  TexelFormat format;
};

constexpr NamedFormat kSpirvFormats[] = {
#include "compiler/lower/images/spirv_formats.inc"
};

// By SPIR-V's numbers: Rgba8, Rgba32f, Rgba16f and R32f; Rgba32ui and R32ui.
constexpr uint32_t kCommonFloatFormats[] = {4, 1, 2, 3};
constexpr uint32_t kCommonIntegerFormats[] = {30, 33};

Value is(Builder& b, const Format& format, Numeric numeric) {
  return b.ieq(format.numeric, static_cast<uint32_t>(numeric));
}

Values specialize_from(Builder& b, const Format& format, std::span<const uint32_t> candidates,
                       FunctionRef<Values(const Format&)> body) {
  if (candidates.empty()) return body(format);
  const TexelFormat& candidate = *spirv_format(candidates[0]);
  const Format known = Format::of(b, candidate);
  Value matches = b.ieq(format.bits, known.bits);
  // Whole words are never converted, and their places follow from their number.
  if (candidate.bits[0] != 32) {
    matches = b.iand(
        matches, b.iand(b.ieq(format.first_bits, known.first_bits), b.ieq(format.numeric, known.numeric)));
  }
  return choose(
      b, matches, [&] { return body(known); },
      [&] { return specialize_from(b, format, candidates.subspan(1), body); });
}

// Emits `access` for the type that holds a texel of the format's size.
Values by_size(Builder& b, const Format& format, FunctionRef<Values(Type)> access, unsigned bytes = 16) {
  const Type type = bytes >= 4 ? Type(Scalar::i32, bytes / 4) : Type(integer_of_size(bytes * 8));
  if (bytes == 1) return access(type);
  return choose(
      b, b.ieq(format.bytes, bytes), [&] { return access(type); },
      [&] { return by_size(b, format, access, bytes / 2); });
}

// One channel's place in a texel's words.
struct Field {
  Field(Builder& b, const Format& format, unsigned channel)
      : bits(byte_of(b, format.bits, channel)),
        word(b.ushr(byte_of(b, format.first_bits, channel), 5)),
        shift(b.iand(byte_of(b, format.first_bits, channel), 31)),
        spare(b.iand(b.isub(32, bits), 31)) {}

  Value bits, word, shift;
  Value spare;  // 32 - bits, but a valid shift even for a channel that is absent

  Value at_top(Builder& b, const Values& words) const {
    Value chosen = words[0];
    for (unsigned i = 1; i < words.size(); ++i) chosen = b.select(b.ieq(word, i), words[i], chosen);
    return b.ishl(chosen, b.isub(spare, shift));
  }
  Value as_unsigned(Builder& b, const Values& words) const { return b.ushr(at_top(b, words), spare); }
  Value as_signed(Builder& b, const Values& words) const { return b.ishr(at_top(b, words), spare); }
  Value largest(Builder& b) const { return b.ushr(b.i32(UINT32_MAX), spare); }
  Value largest_signed(Builder& b) const { return b.ushr(largest(b), 1); }
};

Values for_each_channel(Builder& b, const Format& format,
                        FunctionRef<Value(const Field&, unsigned channel)> convert) {
  Values channels;
  for (unsigned channel = 0; channel < 4; ++channel)
    channels.push_back(convert(Field(b, format, channel), channel));
  return channels;
}

// For the sizes that formats have, a correctly rounded reciprocal takes the largest value to exactly 1. One
// computed at run time may be approximate.
Value normalize(Builder& b, Value field, Value largest) {
  Value scaled = b.fmul(b.i2f(Scalar::f32, field), b.frcp(b.i2f(Scalar::f32, largest)));
  return largest->is_constant() ? scaled : b.select(b.ieq(field, largest), b.f32(1), scaled);
}

Value srgb_to_linear(Builder& b, Value encoded) {
  Value curve = b.fexp2(b.fmul(b.flog2(b.ffma(encoded, 1 / 1.055, 0.055 / 1.055)), 2.4));
  return b.select(b.fge(0.04045, encoded), b.fmul(encoded, 1 / 12.92),
                  b.select(b.feq(encoded, 1), encoded, curve));
}

// A small unsigned float is a half with no sign and fewer mantissa bits.
Value shift_to_half(Builder& b, const Field& field) { return b.imax(b.isub(15, field.bits), 0); }

Values decode_unsigned_normalized(Builder& b, const Format& format, const Values& words) {
  Values unit = for_each_channel(b, format, [&](const Field& field, unsigned) {
    return normalize(b, field.as_unsigned(b, words), field.largest(b));
  });
  auto linear = [&] {
    return Values{srgb_to_linear(b, unit[0]), srgb_to_linear(b, unit[1]), srgb_to_linear(b, unit[2]),
                  unit[3]};
  };
  return choose(b, is(b, format, Numeric::srgb), linear, [&] { return unit; });
}

Values decode_floats(Builder& b, const Format& format, const Values& words) {
  auto each = [&](FunctionRef<Value(const Field&)> convert) {
    return for_each_channel(b, format, [&](const Field& field, unsigned) { return convert(field); });
  };
  auto whole = [&] {
    return for_each_channel(b, format,
                            [&](const Field&, unsigned i) { return b.bitcast(Scalar::f32, words[i]); });
  };
  auto halves = [&] {
    return each([&](const Field& field) {
      Value half = b.u2u(Scalar::i16, b.ishl(field.as_unsigned(b, words), shift_to_half(b, field)));
      return b.f2f(Scalar::f32, b.bitcast(Scalar::f16, half));
    });
  };
  auto shared_exponent = [&] {
    Value scale = b.bitcast(Scalar::f32, b.ishl(b.iadd(b.ushr(words[0], 27), 127 - 15 - 9), 23));
    return each(
        [&](const Field& field) { return b.fmul(b.i2f(Scalar::f32, field.as_unsigned(b, words)), scale); });
  };
  auto signed_normalized = [&] {
    return each([&](const Field& field) {
      return b.fmax(normalize(b, field.as_signed(b, words), field.largest_signed(b)), -1);
    });
  };
  return choose(
      b, b.ior(is(b, format, Numeric::unorm), is(b, format, Numeric::srgb)),
      [&] { return decode_unsigned_normalized(b, format, words); },
      [&] {
        return choose(b, b.ieq(byte_of(b, format.bits, 0), 32), whole, [&] {
          return choose(b, is(b, format, Numeric::snorm), signed_normalized, [&] {
            return choose(b, is(b, format, Numeric::shared_exponent), shared_exponent, halves);
          });
        });
      });
}

Values decode_integers(Builder& b, const Format& format, const Values& words) {
  return for_each_channel(b, format, [&](const Field& field, unsigned) {
    return b.select(is(b, format, Numeric::sint), field.as_signed(b, words), field.as_unsigned(b, words));
  });
}

// Each channel's bits, perhaps with more above them.
Values encode_floats(Builder& b, const Format& format, const Values& channels) {
  auto each = [&](FunctionRef<Value(const Field&, Value)> convert) {
    return for_each_channel(b, format,
                            [&](const Field& field, unsigned i) { return convert(field, channels[i]); });
  };
  auto half_bits = [&](Value half) { return b.u2u(Scalar::i32, b.bitcast(Scalar::i16, half)); };
  auto whole = [&] { return each([&](const Field&, Value x) { return b.bitcast(Scalar::i32, x); }); };
  auto halves = [&] { return each([&](const Field&, Value x) { return half_bits(b.f2f(Scalar::f16, x)); }); };
  auto small = [&] {
    return each([&](const Field& field, Value x) {
      return b.select(b.flt(x, 0), b.i32(0),
                      b.ushr(half_bits(b.f2f_rtz(Scalar::f16, x)), shift_to_half(b, field)));
    });
  };
  auto normalized = [&] {
    Value is_signed = is(b, format, Numeric::snorm);
    return each([&](const Field& field, Value x) {
      Value clamped = b.fmin(b.fmax(x, b.select(is_signed, b.f32(-1), b.f32(0))), 1);
      Value scale = b.i2f(Scalar::f32, b.select(is_signed, field.largest_signed(b), field.largest(b)));
      return b.f2i(Scalar::i32, b.fround_even(b.fmul(clamped, scale)));
    });
  };
  return choose(b, b.ieq(byte_of(b, format.bits, 0), 32), whole, [&] {
    return choose(b, is(b, format, Numeric::sfloat), halves,
                  [&] { return choose(b, is(b, format, Numeric::ufloat), small, normalized); });
  });
}

}  // namespace

Format Format::of(Builder& b, const TexelFormat& format) {
  const auto words = std::bit_cast<std::array<uint32_t, 4>>(format);
  return {b.i32(words[0]), b.i32(words[1]), b.i32(words[2]), b.i32(words[3])};
}

const TexelFormat* spirv_format(uint32_t image_format) {
  if (image_format == 0) return nullptr;
  const auto* entry = std::ranges::find(kSpirvFormats, image_format, &NamedFormat::image_format);
  if (entry == std::end(kSpirvFormats))
    throw CompileError(concat("OpTypeImage: image format ", image_format, " is not supported"));
  return &entry->format;
}

Values choose(Builder& b, Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise) {
  if (condition->is_constant()) return condition->bits() != 0 ? then() : otherwise();
  const ValueSpan results = b.if_else(condition, then, otherwise);
  return {results.begin(), results.end()};
}

Values specialize(Builder& b, const Format& format, Scalar channel, FunctionRef<Values(const Format&)> body) {
  if (format.is_known()) return body(format);
  if (channel == Scalar::f32) return specialize_from(b, format, kCommonFloatFormats, body);
  return specialize_from(b, format, kCommonIntegerFormats, body);
}

Value byte_of(Builder& b, Value word, unsigned index) { return b.iand(b.ushr(word, 8 * index), 0xff); }

Values load_texel(Builder& b, const Format& format, const Address& address, Scalar channel, Access access) {
  const Values words = by_size(b, format, [&](Type type) {
    Values loaded = b.components(b.load(type, address, Space::global, type.bytes(), access));
    loaded[0] = b.u2u(Scalar::i32, loaded[0]);
    loaded.resize(4, b.i32(0));
    return loaded;
  });
  return channel == Scalar::f32 ? decode_floats(b, format, words) : decode_integers(b, format, words);
}

void store_texel(Builder& b, const Format& format, const Address& address, const Values& channels,
                 Access access) {
  const Values encoded =
      channels[0]->type.scalar == Scalar::f32 ? encode_floats(b, format, channels) : channels;
  Values words(4, b.i32(0));
  for (unsigned channel = 0; channel < 4; ++channel) {
    const Field field(b, format, channel);
    Value mask = b.select(b.ieq(field.bits, 0), b.i32(0), field.largest(b));
    Value placed = b.ishl(b.iand(encoded[channel], mask), field.shift);
    // No channel lies in a later word than its own number.
    for (unsigned i = 0; i <= channel; ++i)
      words[i] = b.ior(words[i], b.select(b.ieq(field.word, i), placed, b.i32(0)));
  }
  by_size(b, format, [&](Type type) {
    Value data =
        type.is_vector() ? b.vec(std::span(words).first(type.components())) : b.u2u(type.scalar, words[0]);
    b.store(address, data, Space::global, type.bytes(), access);
    return Values{};
  });
}

}  // namespace tessera::images
