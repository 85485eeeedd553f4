// Exponentials, logarithms and trigonometry on f32. The polynomials are minimax fits, lowest power first.
// Like a GPU's approximations, they flush denormals.
#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>

#include "compiler/lower/alu/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

Value polynomial(Builder& b, Value x, std::initializer_list<double> coefficients, double scale = 1) {
  const double* next = coefficients.end();
  Value sum = b.f32(*--next * scale);
  while (next != coefficients.begin()) sum = b.ffma(sum, x, *--next * scale);
  return sum;
}

// Unlike fmin and fmax, this lets a NaN through.
Value clamp(Builder& b, Value x, double low, double high) {
  x = b.select(b.flt(x, low), low, x);
  return b.select(b.flt(high, x), high, x);
}

// The power of two is built from its bits, where -127 gives 0 and 128 infinity. The fit's relative error is
// 8.3e-8.
Value power_of_two(Builder& b, Value x) {
  x = clamp(b, x, -127, 128);
  Value whole = b.ffloor(x);
  Value rest = polynomial(b, b.fsub(x, whole),
                          {1, 0.693151312, 0.24016445, 0.0557999143, 0.00901702912, 0.00186713051});
  Value biased = b.bitcast(Scalar::i32, b.fadd(whole, 0x1p23 + 127));
  return b.fmul(rest, b.bitcast(Scalar::f32, b.ishl(biased, 23)));
}

// scale * log2(x), with the mantissa taken from [sqrt(1/2), sqrt(2)). The fit's relative error is 1.7e-7.
Value logarithm(Builder& b, Value x, double scale) {
  constexpr uint32_t kRootOfHalf = 0x3f3504f3;
  Value bits = b.bitcast(Scalar::i32, x);
  Value exponent_bits = b.iand(b.isub(bits, kRootOfHalf), 0xff800000);
  Value t = b.fadd(b.bitcast(Scalar::f32, b.isub(bits, exponent_bits)), -1.0);
  Value slope = polynomial(b, t,
                           {1.44269496, -0.721352788, 0.480923238, -0.360239629, 0.287098813, -0.248877132,
                            0.234041545, -0.145809771},
                           scale);
  Value whole = b.fmul(b.i2f(Scalar::f32, exponent_bits), scale * 0x1p-23);
  whole = b.select(b.flt(x, HUGE_VAL), whole, x);
  whole = b.select(b.flt(x, 0x1p-126), -HUGE_VAL, whole);
  whole = b.select(b.fge(-0x1p-126, x), std::numeric_limits<double>::quiet_NaN(), whole);
  return b.ffma(slope, t, whole);
}

// x is a number of half turns plus an angle of at most a quarter turn. Sine and cosine share this.
struct Reduced {
  Value angle;
  Value sign_bit;
};

Reduced reduce(Builder& b, Value x) {
  constexpr double kRounder = 0x1.8p23;
  constexpr double kPiHigh = static_cast<float>(pi);
  Value rounded = b.ffma(x, 1 / pi, kRounder);
  Value turns = b.fadd(rounded, -kRounder);
  Value angle = b.ffma(turns, kPiHigh - pi, b.ffma(turns, -kPiHigh, x));
  // Past 2^22 the angle means nothing, but the result must stay small.
  return {clamp(b, angle, -2, 2), b.ishl(b.bitcast(Scalar::i32, rounded), 31)};
}

Value sine_or_cosine(Builder& b, Op op, Value x) {
  const Reduced reduced = reduce(b, x);
  Value square = b.fmul(reduced.angle, reduced.angle);
  Value value =
      op == Op::fsin
          ? b.fmul(polynomial(b, square, {1, -0.166666592, 0.0083330557, -0.000198087816, 2.60387159e-06}),
                   reduced.angle)
          : polynomial(b, square, {1, -0.499999288, 0.0416638873, -0.00138550978, 2.3174497e-05});
  return b.bitcast(Scalar::f32, b.ixor(b.bitcast(Scalar::i32, value), reduced.sign_bit));
}

// The angle of (x, y) for x and y that are not negative. The fit's relative error is 7.4e-7.
Value first_quadrant_angle(Builder& b, Value y, Value x) {
  Value is_steep = b.flt(x, y);
  Value less = b.select(is_steep, x, y);
  Value t = b.fdiv(less, b.select(is_steep, y, x));
  if (any(b.mode & Mode::keep_specials)) t = b.select(b.feq(x, y), 1.0, t);
  t = b.select(b.feq(less, 0.0), 0.0, t);
  Value slope =
      polynomial(b, b.fmul(t, t),
                 {1, -0.333284919, 0.19897872, -0.135445697, 0.0848409054, -0.0377965961, 0.00810632551});
  Value angle = b.fmul(slope, t);
  return b.select(is_steep, b.fsub(pi / 2, angle), angle);
}

Value angle_of(Builder& b, Value y, Value x) {
  Value height = b.fabs(y);
  Value angle = first_quadrant_angle(b, height, b.fabs(x));
  Value is_left = b.ilt(b.bitcast(Scalar::i32, x), 0);
  return with_sign(b, b.select(is_left, b.fsub(pi, angle), angle), y);
}

Value other_leg(Builder& b, Value x) { return b.fsqrt(b.ffma(b.fneg(x), x, 1.0)); }

// The formulas for odd functions cancel near 0, where the function is close to x itself.
Value unless_tiny(Builder& b, Value x, Value value) { return b.select(b.flt(b.fabs(x), 0x1p-8), x, value); }

Value hyperbolic(Builder& b, Op op, Value x) {
  Value half = b.fmul(b.fexp(b.fabs(x)), 0.5);
  Value value = b.ffma(b.frcp(half), op == Op::fcosh ? 0.25 : -0.25, half);
  return op == Op::fcosh ? value : unless_tiny(b, x, with_sign(b, value, x));
}

Value inverse_hyperbolic(Builder& b, Value size, double one) {
  return b.flog(b.fadd(size, b.fsqrt(b.ffma(size, size, one))));
}

}  // namespace

Value lower_elementary(Builder& b, const Capabilities& caps, const Instr* instr) {
  Value x = instr->arg(0);
  switch (instr->op) {
    case Op::fexp2: return power_of_two(b, x);
    case Op::fexp: return b.fexp2(b.fmul(x, log2e));
    case Op::flog2: return logarithm(b, x, 1);
    case Op::flog: return caps.has(Op::flog2, Scalar::f32) ? b.fmul(b.flog2(x), ln2) : logarithm(b, x, ln2);
    case Op::fpow: return b.fexp2(b.fmul(b.flog2(x), instr->arg(1)));
    case Op::fsin:
    case Op::fcos: return sine_or_cosine(b, instr->op, x);
    case Op::ftan: {
      Value sine = b.fsin(x);
      return b.fdiv(sine, b.fcos(x));
    }
    case Op::fatan: return with_sign(b, first_quadrant_angle(b, b.fabs(x), b.f32(1)), x);
    case Op::fatan2: return angle_of(b, x, instr->arg(1));
    case Op::fasin: return b.fatan2(x, other_leg(b, x));
    case Op::facos: return b.fatan2(other_leg(b, x), x);
    case Op::fsinh:
    case Op::fcosh: return hyperbolic(b, instr->op, x);
    case Op::ftanh:
      return unless_tiny(b, x, b.ffma(b.frcp(b.fadd(b.fexp2(b.fmul(x, 2 * log2e)), 1.0)), -2.0, 1.0));
    case Op::fasinh: return unless_tiny(b, x, with_sign(b, inverse_hyperbolic(b, b.fabs(x), 1), x));
    case Op::facosh: return inverse_hyperbolic(b, x, -1);
    case Op::fatanh: {
      Value above = b.fadd(x, 1.0);
      return unless_tiny(b, x, b.fmul(b.flog(b.fdiv(above, b.fsub(1.0, x))), 0.5));
    }
    default: return nullptr;
  }
}

}  // namespace tessera::lower
