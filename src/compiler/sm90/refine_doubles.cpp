// f64 division and roots, by Newton's method from the hardware's estimates, which have 20 good bits. An
// estimate flushes denormals, so the operands are scaled away from them first. It is exact for zeros and
// infinities, where the iteration gives NaN.
#include "compiler/ir/walk.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

constexpr double kTiny = 0x1p-900, kHuge = 0x1p900, kRootScale = 0x1p64, kScale = kRootScale * kRootScale;

Value number(Builder& b, double value) { return b.literal(Scalar::f64, value); }

Value unless_nan(Builder& b, Value refined, Value estimate) {
  return b.select(b.feq(refined, refined), refined, estimate);
}

Value divide(Builder& b, Value dividend, Value divisor) {
  const Value size = b.fabs(divisor);
  const Value scale = b.select(b.flt(size, kTiny), number(b, kScale),
                               b.select(b.fge(size, kHuge), number(b, 1 / kScale), number(b, 1)));
  const Value x = b.fmul(dividend, scale), y = b.fmul(divisor, scale);
  const Value estimate = b.frcp(y), error = b.ffma(b.fneg(y), estimate, 1.0);
  const Value rough = b.ffma(estimate, b.ffma(error, error, error), estimate);
  const Value reciprocal = b.ffma(rough, b.ffma(b.fneg(y), rough, 1.0), rough);
  const Value quotient = b.fmul(x, reciprocal);
  const Value refined = b.ffma(b.ffma(b.fneg(y), quotient, x), reciprocal, quotient);
  return b.select(b.flt(number(b, 0), b.fabs(refined)), refined, b.fmul(x, estimate));
}

Value root(Builder& b, Value value, bool inverse) {
  const Value is_tiny = b.flt(value, kTiny);
  const Value x = b.fmul(value, b.select(is_tiny, number(b, kScale), number(b, 1)));
  const Value estimate = b.frsq(x), error = b.ffma(b.fneg(b.fmul(x, estimate)), estimate, 1.0);
  const Value reciprocal = b.ffma(b.fmul(estimate, error), b.ffma(error, 0.375, 0.5), estimate);
  const Value unscale = b.select(is_tiny, number(b, inverse ? kRootScale : 1 / kRootScale), number(b, 1));
  if (inverse) return b.fmul(unless_nan(b, reciprocal, estimate), unscale);
  const Value rough = b.fmul(x, reciprocal);
  const Value refined = b.ffma(b.ffma(b.fneg(rough), rough, x), b.fmul(reciprocal, 0.5), rough);
  // Zeros and infinity are their own roots.
  return b.fmul(b.select(b.flt(x, 0.0), refined, unless_nan(b, refined, x)), unscale);
}

}  // namespace

bool refine_doubles(Shader& shader) {
  return rewrite(shader, [](Builder& b, Instr* instr) -> Value {
    if (instr->type != Scalar::f64) return nullptr;
    b.mode = Mode::exact | Mode::keep_specials;
    switch (instr->op) {
      case Op::fdiv: return divide(b, instr->arg(0), instr->arg(1));
      case Op::frcp: return divide(b, number(b, 1), instr->arg(0));
      case Op::fsqrt: return root(b, instr->arg(0), false);
      case Op::frsq: return root(b, instr->arg(0), true);
      default: return nullptr;
    }
  });
}

}  // namespace tessera::sm90
