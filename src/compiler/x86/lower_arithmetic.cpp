// Division, which only general registers have, and the other operations that need a few instructions.
#include <optional>
#include <utility>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/x86/lower.h"

namespace tessera::x86 {
namespace {

using namespace ir;

constexpr uint32_t kSignBit = 0x80000000, kTopBits = 0x80808080;

class ArithmeticLowering {
 public:
  ArithmeticLowering(const Shader& shader, const Target& target)
      : uniformity_(shader),
        is_grouped_(shader),
        avx512_(target.isa == Isa::avx512),
        has_vnni_(avx512_ && target.extensions & kVnni) {}

  Value lower(Builder& b, Instr* instr) {
    switch (instr->op) {
      case Op::imul: return group_uniform_factors(b, instr);
      case Op::udiv:
      case Op::umod:
        if (uniformity_.is_uniform(instr)) return nullptr;
        return divide(b, instr, instr->op, instr->arg(0), instr->arg(1));
      case Op::idiv:
      case Op::irem:
      case Op::imod: return divide_signed(b, instr);
      // The instruction gives all ones for a negative number, where shaders expect a GPU's 0.
      case Op::f2u: return b.f2u(instr->type.scalar, b.fmax(instr->arg(0), 0.0));
      case Op::find_lsb:
        return uniformity_.is_uniform(instr) ? nullptr
                                             : b.ufind_msb(b.iand(instr->arg(0), b.ineg(instr->arg(0))));
      case Op::dot4_ss:
      case Op::dot4_uu: return dot_with_mixed_signs(b, instr);
      case Op::read_lane:
      case Op::permute:
      case Op::permute2: return move_as_words(b, instr);
      default: return nullptr;
    }
  }

 private:
  Value divide_signed(Builder& b, Instr* instr) const {
    Value dividend = instr->arg(0), divisor = instr->arg(1);
    auto magnitude = [&](Value value) { return b.select(b.ilt(value, 0), b.ineg(value), value); };
    Value result = divide(b, instr, instr->op == Op::idiv ? Op::udiv : Op::umod, magnitude(dividend),
                          magnitude(divisor));
    Value signs_differ = b.ilt(b.ixor(dividend, divisor), 0);
    result = b.select(instr->op == Op::idiv ? signs_differ : b.ilt(dividend, 0), b.ineg(result), result);
    if (instr->op != Op::imod) return result;
    return b.select(b.iand(signs_differ, b.ine(result, 0)), b.iadd(result, divisor), result);
  }

  // `op` is udiv or umod.
  Value divide(Builder& b, Instr* original, Op op, Value dividend, Value divisor) const {
    if (uniformity_.is_uniform(original)) return b.alu(op, {dividend, divisor});
    Value quotient = dividend->type.bits() == 64                ? divide_each_lane(b, dividend, divisor)
                     : uniformity_.is_uniform(original->arg(1)) ? divide_by_uniform(b, dividend, divisor)
                                                                : divide_as_doubles(b, dividend, divisor);
    return op == Op::udiv ? quotient : b.isub(dividend, b.imul(quotient, divisor));
  }

  // Robison, "N-bit unsigned division via N-bit multiply-add": of the scaled reciprocal rounded up, and
  // rounded down with itself added to the product, one is exact. Only the multiply stays in the loop.
  static Value divide_by_uniform(Builder& b, Value dividend, Value divisor) {
    auto wide = [&](Value value) { return b.u2u(Scalar::i64, value); };
    divisor = b.umax(divisor, 1);
    Value shift = b.ufind_msb(divisor), unit = b.ishl(1, shift);
    Value down = b.u2u(Scalar::i32, b.udiv(b.pack64(b.i32(~0U), b.iadd(unit, -1)), wide(divisor)));
    Value excess = b.imul(b.iadd(down, 1), divisor);
    Value rounds_up = b.ult(b.iadd(excess, -1), unit);
    Value product = b.imul(wide(dividend), wide(b.select(rounds_up, b.iadd(down, 1), down)));
    return b.ushr(b.high32(b.iadd(product, wide(b.select(rounds_up, 0, down)))), shift);
  }

  // Factors that all lanes share are multiplied first, which is usually once for all iterations.
  Value group_uniform_factors(Builder& b, Instr* product) {
    Value inner = product->arg(0), last = product->arg(1);
    if (is_shared(inner)) std::swap(inner, last);
    if (inner->op != Op::imul || is_shared(inner) || !is_shared(last) || last->is_constant()) return nullptr;
    unsigned shared = is_shared(inner->arg(1));
    if (!is_shared(inner->arg(shared))) return nullptr;
    Value factor = b.imul(inner->arg(shared), last);
    is_grouped_[factor] = true;
    return b.imul(inner->arg(1 - shared), factor);
  }

  bool is_shared(Value value) const { return uniformity_.is_uniform(value) || is_grouped_[value]; }

  // A quotient that is not whole is at least 1/b from it, which is far more than the rounding error.
  Value divide_as_doubles(Builder& b, Value dividend, Value divisor) const {
    auto to_double = [&](Value value) {
      return avx512_ ? b.u2f(Scalar::f64, value)
                     : b.fadd(b.i2f(Scalar::f64, b.ixor(value, kSignBit)), 0x1p31);
    };
    b.mode = Mode::exact;
    Value quotient = b.fdiv(to_double(dividend), to_double(divisor));
    if (avx512_) return b.f2u(Scalar::i32, quotient);
    return b.ixor(b.f2i(Scalar::i32, b.fadd(b.ffloor(quotient), -0x1p31)), kSignBit);
  }

  Value divide_each_lane(Builder& b, Value dividend, Value divisor) const {
    auto step = [&](Value lane, ValueSpan quotients) {
      auto read = [&](Value value) {
        return b.pack64(b.read_lane(b.u2u(Scalar::i32, value), lane), b.read_lane(b.high32(value), lane));
      };
      return Values{
          b.select(b.mask_lanes(b.ishl(1, lane)), b.udiv(read(dividend), read(divisor)), quotients[0])};
    };
    return b.for_range(0, avx512_ ? 16 : 8, 1, {dividend}, step, Unroll::never)[0];
  }

  // The machine multiplies signed bytes by unsigned ones, and bytes below 128 are both. Otherwise flipping
  // one side's top bits moves it by 128, and the correction depends only on the other side.
  Value dot_with_mixed_signs(Builder& b, Instr* instr) {
    if (!ranges_) ranges_.emplace(b.shader);
    Value sum = instr->arg(2);
    for (unsigned i = 0; i < 2; ++i) {
      Value small = instr->arg(i), other = instr->arg(1 - i);
      if (((*ranges_)[small].bits & kTopBits) != 0) continue;
      return instr->op == Op::dot4_ss ? b.dot4_su(other, small, sum) : b.dot4_su(small, other, sum);
    }
    if (!has_vnni_) return nullptr;
    Value kept = instr->arg(1), moved = b.ixor(instr->arg(0), kTopBits);
    if (instr->op == Op::dot4_ss) return b.isub(b.dot4_su(kept, moved, sum), b.dot4_su(kept, kTopBits, 0));
    return b.isub(b.dot4_su(moved, kept, sum), b.dot4_su(kTopBits, kept, 0));
  }

  static Value move_as_words(Builder& b, Instr* instr) {
    Scalar type = instr->type.scalar;
    if (bit_size(type) != 64) return nullptr;
    auto move = [&](FunctionRef<Value(Value)> to_word) {
      Values args(instr->args().begin(), instr->args().end());
      for (size_t i = 0; i + 1 < args.size(); ++i) args[i] = to_word(args[i]);
      return b.emit(*instr, Scalar::i32, args);
    };
    Value low = move([&](Value value) { return b.u2u(Scalar::i32, b.bitcast(Scalar::i64, value)); });
    Value high = move([&](Value value) { return b.high32(b.bitcast(Scalar::i64, value)); });
    return b.bitcast(type, b.pack64(low, high));
  }

  analysis::Uniformity uniformity_;
  std::optional<analysis::ValueRanges> ranges_;
  ValueMap<bool> is_grouped_;
  bool avx512_, has_vnni_;
};

}  // namespace

bool lower_arithmetic(Shader& shader, const Target& target) {
  ArithmeticLowering lowering(shader, target);
  return rewrite(shader, [&](Builder& b, Instr* instr) { return lowering.lower(b, instr); });
}

}  // namespace tessera::x86
