// Floating-point arithmetic and conversions. MUFU gives the exact function, where the chip approximates it.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numbers>

#include "simulator/warp.h"
#include "util/float_formats.h"

namespace tessera::simulator {
namespace {

using namespace sm90;
using U32 = uint32_t;
using U64 = uint64_t;

// The host rounds as the instruction says while this lives.
class RoundingMode {
 public:
  explicit RoundingMode(Round mode) : changed_(mode != Round::rn) {
    if (changed_)
      std::fesetround(mode == Round::rm ? FE_DOWNWARD : mode == Round::rp ? FE_UPWARD : FE_TOWARDZERO);
  }
  RoundingMode(const RoundingMode&) = delete;
  RoundingMode& operator=(const RoundingMode&) = delete;
  ~RoundingMode() {
    if (changed_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool changed_;
};

float single(U64 bits, bool flush = false) {
  if (flush && (bits & 0x7f800000) == 0) bits &= 0x80000000;
  return std::bit_cast<float>(static_cast<U32>(bits));
}
U32 bits_of(float value) { return std::isnan(value) ? 0x7fffffff : std::bit_cast<U32>(value); }
double wide(U64 bits) { return std::bit_cast<double>(bits); }
U64 bits_of(double value) { return std::bit_cast<U64>(value); }

U32 flush_half(U64 bits, bool flush) { return bits & (flush && (bits & 0x7c00) == 0 ? 0x8000 : 0xffff); }
U32 narrow(FloatFormat format, double value, Rounding rounding = Rounding::nearest_even,
           bool saturate = false) {
  if (std::isnan(value)) return low_mask(format.exponent_bits + format.mantissa_bits);
  return encode_float(format, value, rounding, saturate);
}

// Directed rounding is rounding toward zero, and then one step out on one side.
U32 to_half(double value, Round mode) {
  if (mode == Round::rn || std::isnan(value)) return narrow(kFloat16, value);
  const U32 truncated = narrow(kFloat16, value, Rounding::toward_zero);
  return truncated + (half_to_float(truncated) != value && mode == (value < 0 ? Round::rm : Round::rp));
}

template <class T>
T saturate(T value) {
  return value > 0 ? std::min<T>(value, 1) : 0;
}

template <class T>
T extremum(T a, T b, bool smaller) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return (a == b ? std::signbit(a) : a < b) == smaller ? a : b;
}

// A condition has a bit each for less, equal, greater and unordered.
bool compare(Modifiers modifiers, double a, double b) {
  return static_cast<unsigned>(modifiers.get<FloatCompare>()) >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1;
}

template <unsigned kSources, class Compute>
bool map_singles(Warp& warp, const Decoded& instruction, const Compute& compute) {
  const bool flush = instruction.modifiers.has(Flag::ftz);
  const bool clamps = instruction.modifiers.has(Flag::saturate);
  const RoundingMode mode(instruction.modifiers.get<Round>());
  return map_lanes<kSources>(warp, instruction, [&](auto... bits) {
    const float result = compute(single(bits, flush)...);
    return bits_of(single(std::bit_cast<U32>(clamps ? saturate(result) : result), flush));
  });
}

template <unsigned kSources, class Compute>
bool map_doubles(Warp& warp, const Decoded& instruction, const Compute& compute) {
  const RoundingMode mode(instruction.modifiers.get<Round>());
  return map_lanes<kSources>(warp, instruction,
                             [&](auto... bits) { return bits_of(compute(wide(bits)...)); });
}

template <unsigned kSources, class Compute>
bool map_halves(Warp& warp, const Decoded& instruction, const Compute& compute) {
  const bool flush = instruction.modifiers.has(Flag::ftz);
  const bool clamps = instruction.modifiers.has(Flag::saturate);
  return map_lanes<kSources>(warp, instruction, [&](auto... bits) {
    auto half = [&](unsigned shift) {
      const double result = compute(double{half_to_float(flush_half(bits >> shift, flush))}...);
      return flush_half(narrow(kFloat16, clamps ? saturate(result) : result), flush);
    };
    return half(0) | half(16) << 16;
  });
}

U32 special_function(Function function, U32 bits) {
  const double x = single(bits, function != Function::tanh);
  auto result = [](double value) {
    return bits_of(single(std::bit_cast<U32>(static_cast<float>(value)), true));
  };
  const double high = wide(U64{bits & 0x7ff00000 ? bits : bits & 0x80000000} << 32);
  switch (function) {
    case Function::cos: return result(std::cos(2 * std::numbers::pi * std::fmod(x, 1)));
    case Function::sin: return result(std::sin(2 * std::numbers::pi * std::fmod(x, 1)));
    case Function::ex2: return result(std::exp2(x));
    case Function::lg2: return result(std::log2(x));
    case Function::rcp: return result(1 / x);
    case Function::rsq: return result(1 / std::sqrt(x));
    case Function::sqrt: return result(std::sqrt(x));
    case Function::rcp64h: return bits_of(1 / high) >> 32;
    case Function::rsq64h: return bits_of(1 / std::sqrt(high)) >> 32;
    case Function::tanh: break;
  }
  return bits_of(static_cast<float>(std::tanh(x)));
}

template <class T>
T to_integral(Modifiers modifiers, T value) {
  switch (modifiers.get<Integral>()) {
    case Integral::floor: return std::floor(value);
    case Integral::ceil: return std::ceil(value);
    case Integral::trunc: return std::trunc(value);
    default: return std::nearbyint(value);
  }
}

bool to_integer(Warp& warp, const Decoded& instruction) {
  const unsigned bits = 32 * instruction.operands[0].size;
  const bool is_signed = instruction.modifiers.has(Flag::to_signed);
  return map_lanes<1>(warp, instruction, [&](U64 source) -> U64 {
    double value = instruction.operands[1].size == 2 ? wide(source) : single(source);
    if (instruction.opcode == Opcode::f2i) value = to_integral(instruction.modifiers, value);
    const U64 top = U64{1} << (bits - 1);
    if (std::isnan(value)) return instruction.opcode == Opcode::f2i ? 0 : top;
    if (value >= std::ldexp(1, static_cast<int>(bits - is_signed))) return low_mask(bits - is_signed);
    if (value >= 0) return static_cast<U64>(value);
    return !is_signed                           ? 0
           : value <= -static_cast<double>(top) ? top
                                                : static_cast<U64>(static_cast<int64_t>(value));
  });
}

// A long double holds every source exactly, so the conversion rounds once.
template <class Decode>
bool to_float(Warp& warp, const Decoded& instruction, ToFloat type, Round round, const Decode& decode) {
  const RoundingMode mode(type == ToFloat::f16 ? Round::rn : round);
  return map_lanes<1>(warp, instruction, [&](U64 source) -> U64 {
    const volatile long double value = decode(source);
    if (type == ToFloat::f16) return to_half(static_cast<double>(value), round);
    return type == ToFloat::f32 ? bits_of(static_cast<float>(value)) : bits_of(static_cast<double>(value));
  });
}

bool execute_conversion(Warp& w, const Decoded& i) {
  const Modifiers m = i.modifiers;
  auto integer = [&](U64 source) -> long double {
    if (m.has(Flag::b_signed)) return sign_extend(source, 32 * i.operands[1].size);
    return source;
  };
  switch (i.operation) {
    case Opcode::hadd2_f32:
      return map_lanes<1>(w, i, [](U32 a) { return bits_of(half_to_float(a & 0xffff)); });
    case Opcode::f2fp:
      return map_lanes<2>(w, i, [=](U32 a, U32 b) {
        const FloatFormat format = m.has(Flag::bfloat) ? kBfloat16 : kFloat16;
        const Rounding rounding =
            m.get<PackRound>() == PackRound::rz ? Rounding::toward_zero : Rounding::nearest_even;
        return narrow(format, single(a), rounding) << 16 | narrow(format, single(b), rounding);
      });
    case Opcode::f2fp_to_f8:
      return map_lanes<2>(w, i, [format = m.has(Flag::to_e4m3) ? kE4M3 : kE5M2](U32 a, U32 b) {
        auto byte = [&](U32 bits) { return narrow(format, single(bits), Rounding::nearest_even, true); };
        return byte(a) << 8 | byte(b);
      });
    case Opcode::f2fp_from_f8:
      return map_lanes<1>(w, i, [format = m.has(Flag::from_e4m3) ? kE4M3 : kE5M2](U32 a) {
        auto half = [&](U32 bits) { return narrow(kFloat16, decode_float(format, bits & 0xff)); };
        return half(a >> 8) << 16 | half(a);
      });
    case Opcode::i2fp: return to_float(w, i, ToFloat::f32, m.get<Round>(), integer);
    case Opcode::i2f_to_64: return to_float(w, i, ToFloat::f64, Round::rn, integer);
    case Opcode::i2f_from_64: return to_float(w, i, m.get<ToFloat>(), m.get<Round>(), integer);
    case Opcode::f2f_64:
      return to_float(w, i, m.get<ToFloat>(), m.get<Round>(), [from = m.get<FromFloat>()](U64 a) {
        return from == FromFloat::f64   ? wide(a)
               : from == FromFloat::f32 ? single(a)
                                        : half_to_float(a & 0xffff);
      });
    case Opcode::frnd: return map_lanes<1>(w, i, [=](U32 a) { return bits_of(to_integral(m, single(a))); });
    case Opcode::frnd_64: return map_lanes<1>(w, i, [=](U64 a) { return bits_of(to_integral(m, wide(a))); });
    case Opcode::f2i:
    case Opcode::f2i_from_64:
    case Opcode::f2i_to_64:
    case Opcode::f2i_64: return to_integer(w, i);
    default: return false;
  }
}

}  // namespace

float half_to_float(uint32_t bits) {
  const U32 sign = (bits & 0x8000) << 16;
  const U32 magnitude = (bits & 0x7fff) << 13;
  if ((bits & 0x7c00) == 0x7c00) return single(sign | 0x7f800000 | magnitude);
  return single(sign | magnitude) * 0x1p112F;
}

uint32_t add_halves(uint32_t a, uint32_t b) {
  auto half = [&](unsigned shift) {
    return narrow(kFloat16, double{half_to_float(a >> shift & 0xffff)} + half_to_float(b >> shift & 0xffff));
  };
  return half(0) | half(16) << 16;
}

uint32_t add_flushing(uint32_t a, uint32_t b) {
  return bits_of(single(bits_of(single(a, true) + single(b, true)), true));
}

bool execute_float(Warp& w, const Decoded& i) {
  const Modifiers m = i.modifiers;
  const bool flush = m.has(Flag::ftz);
  auto add = [](auto a, auto b) { return a + b; };
  auto multiply = [](auto a, auto b) { return a * b; };
  auto fused = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
  switch (i.operation) {
    case Opcode::fadd: return map_singles<2>(w, i, add);
    case Opcode::fmul: return map_singles<2>(w, i, multiply);
    case Opcode::ffma: return map_singles<3>(w, i, fused);
    case Opcode::dadd: return map_doubles<2>(w, i, add);
    case Opcode::dmul: return map_doubles<2>(w, i, multiply);
    case Opcode::dfma: return map_doubles<3>(w, i, fused);
    case Opcode::hadd2: return map_halves<2>(w, i, add);
    case Opcode::hmul2: return map_halves<2>(w, i, multiply);
    case Opcode::hfma2: return map_halves<3>(w, i, fused);
    case Opcode::fmnmx:
      return map_lanes<3>(w, i, [=](U32 a, U32 b, bool p) {
        return bits_of(extremum(single(a, flush), single(b, flush), p));
      });
    case Opcode::hmnmx2:
      return map_lanes<3>(w, i, [=](U32 a, U32 b, bool p) {
        auto half = [&](unsigned shift) {
          return narrow(kFloat16, extremum(half_to_float(flush_half(a >> shift, flush)),
                                           half_to_float(flush_half(b >> shift, flush)), p));
        };
        return half(0) | half(16) << 16;
      });
    case Opcode::fsetp:
      return map_lanes<3>(w, i, [=](U32 a, U32 b, bool p) {
        return combine(m.get<Combine>(), compare(m, single(a, flush), single(b, flush)), p);
      });
    case Opcode::dsetp:
      return map_lanes<3>(w, i, [=](U64 a, U64 b, bool p) {
        return combine(m.get<Combine>(), compare(m, wide(a), wide(b)), p);
      });
    case Opcode::hsetp2:
      return map_lanes<3>(w, i, [=](U32 a, U32 b, bool p) {
        const bool holds =
            compare(m, half_to_float(flush_half(a, flush)), half_to_float(flush_half(b, flush)));
        return m.get<HalfCombine>() == HalfCombine::all ? holds && p : holds || p;
      });
    case Opcode::mufu:
      return map_lanes<1>(w, i, [=](U32 a) { return special_function(m.get<Function>(), a); });
    default: return execute_conversion(w, i);
  }
}

}  // namespace tessera::simulator
