// Lowers every ALU op, on every type, for a target that has only the base set, and compares the interpreter's
// results with those of the op itself.
#include <gtest/gtest.h>

#include <cmath>
#include <optional>
#include <random>

#include "compiler/interp/interpreter.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/validate.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/operations.h"
#include "util/bits.h"

namespace tessera {
namespace {

using namespace ir;

constexpr uint32_t kSamples = 256;
constexpr Scalar kIntegers[] = {Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64};
constexpr Scalar kFloats[] = {Scalar::e4m3, Scalar::e5m2, Scalar::f16,
                              Scalar::bf16, Scalar::f32,  Scalar::f64};

struct Sample {
  uint64_t operands[4];
  uint64_t result;
};

struct Signature {
  Op op;
  Scalar source;
  Scalar result;

  Scalar operand(size_t index) const {
    const Scalar named = named_scalar(info(op).operands[index].constraint);
    return named != Scalar::none ? named : source;
  }
  uint64_t expected(const Sample& sample) const { return evaluate(op, result, source, sample.operands); }
};

std::ostream& operator<<(std::ostream& out, const Signature& signature) {
  return out << info(signature.op).name << ' ' << name(signature.source) << " to " << name(signature.result);
}

// With `constant_b`, the second operand is that constant; with `mask_a`, the first is known to be small.
void run_lowered(const Signature& signature, std::span<Sample> samples,
                 std::optional<uint64_t> constant_b = {}, uint64_t mask_a = ~uint64_t{0}) {
  Shader shader;
  shader.workgroup_size[0] = samples.size();
  Instr* main = shader.add_function();
  Builder b(shader, Cursor::end_of(main->region()));
  const Address sample = b.unchecked(b.descriptor_read(Scalar::i64, 0, DescriptorKind::buffer, 0, 0, 0),
                                     b.imul(b.local_invocation_index(), sizeof(Sample)));
  Values args;
  for (size_t i = 0; i < info(signature.op).operands.size(); ++i) {
    args.push_back(b.load(signature.operand(i), b.advance(sample, 8 * i), Space::global, 8));
  }
  if (constant_b) args = {b.iand(args[0], mask_a), b.constant(signature.source, *constant_b)};
  b.mode = Mode::keep_specials;
  Value result = b.alu(signature.op, args, signature.result);
  if (result->type == Scalar::boolean) result = b.select(result, 1, 0);
  b.store(b.advance(sample, offsetof(Sample, result)), result, Space::global, 8);
  b.break_(main);

  Capabilities caps;
  caps.is_native = [](const Operation& op, Scalar, Scalar type) {
    return op.op == Op::frcp && type == Scalar::f32;
  };
  lower::alu(shader, caps);
  validate(shader, "lowered");
  for_each(shader.body(),
           [&](Instr* instr) { EXPECT_TRUE(!instr->is(Trait::alu) || caps.has(instr)) << signature; });
  for (Sample& each : samples) each.result = 0;
  const interp::Binding buffer{.memory = std::as_writable_bytes(samples)};
  interp::run(shader, {.buffers = {&buffer, 1}});
}

class LowerAlu : public testing::Test {
 protected:
  // Of every magnitude and both signs, and often next to a power of two.
  uint64_t integer(Scalar type) {
    const unsigned bits = bit_size(type);
    const unsigned width = 1 + random_() % bits;
    uint64_t value =
        random_() % 4 == 0 ? (uint64_t{1} << (width - 1)) + random_() % 3 - 1 : random_() & low_mask(width);
    if (random_() % 3 == 0) value = 0 - value;
    return value & low_mask(bits);
  }

  // Specials, any bit pattern, and moderate numbers with few bits, which make ties.
  uint64_t real(Scalar type) {
    constexpr double kSpecials[] = {0.0, -0.0, HUGE_VAL, -HUGE_VAL, NAN,   1,    -1,
                                    448, 464,  465,      57344,     61440, 65520};
    switch (random_() % 8) {
      case 0: return float_bits(type, kSpecials[random_() % std::size(kSpecials)]);
      case 1: return random_() & low_mask(bit_size(type));
      case 2: return integer(integer_of_size(bit_size(type)));
      default:
        const double mantissa = static_cast<double>(static_cast<int64_t>(integer(Scalar::i64)));
        int exponent = 0;
        return float_bits(type,
                          std::ldexp(std::frexp(mantissa, &exponent), static_cast<int>(random_() % 60) - 25));
    }
  }

  std::vector<Sample> samples(const Signature& signature) {
    std::vector<Sample> made(kSamples);
    for (Sample& sample : made) {
      uint64_t room = bit_size(signature.source);
      for (size_t i = 0; i < info(signature.op).operands.size(); ++i) {
        const Scalar type = signature.operand(i);
        sample.operands[i] = is_float(type) ? real(type) : integer(type);
        if (info(signature.op).operands[i].constraint != Constraint::i32 || signature.op >= Op::pack64)
          continue;
        const bool is_shift = info(signature.op).operands.size() == 2;
        if (signature.op == Op::fldexp) {
          sample.operands[i] =
              static_cast<uint32_t>(random_() % 4 == 0 ? random_() | 0x80000000 : random_() % 250 - 125);
        } else {
          room -= sample.operands[i] = random_() % (room + !is_shift);
        }
      }
    }
    return made;
  }

  void expect_exact(const Signature& signature, FunctionRef<bool(const Sample&)> is_defined) {
    std::vector<Sample> made = samples(signature);
    run_lowered(signature, made);
    for (const Sample& sample : made) {
      const uint64_t expected = signature.expected(sample);
      auto is_nan = [&](uint64_t bits) {
        return is_float(signature.result) && std::isnan(float_value(signature.result, bits));
      };
      if (!is_defined(sample) || (is_nan(expected) && is_nan(sample.result))) continue;
      ASSERT_EQ(sample.result, expected)
          << signature << std::hex << " of " << sample.operands[0] << ", " << sample.operands[1];
    }
  }
  void expect_exact(const Signature& signature) {
    expect_exact(signature, [](const Sample&) { return true; });
  }

  // The worst error over [low, high], in units of `tolerance`, which gets x and the true result.
  double worst_error(Op op, Scalar type, double low, double high,
                     FunctionRef<double(double, double)> tolerance) {
    const Signature signature{op, type, type};
    std::vector<Sample> made(4 * kSamples);
    const bool by_ratio = low > 0;
    std::uniform_real_distribution<double> spread(by_ratio ? std::log(low) : low,
                                                  by_ratio ? std::log(high) : high);
    for (Sample& sample : made) {
      for (uint64_t& operand : sample.operands)
        operand = float_bits(type, by_ratio ? std::exp(spread(random_)) : spread(random_));
    }
    run_lowered(signature, made);
    double worst = 0;
    for (Sample sample : made) {
      const double x = float_value(type, sample.operands[0]);
      for (uint64_t& operand : sample.operands) operand = float_bits(Scalar::f64, float_value(type, operand));
      const double truth = float_value(Scalar::f64, Signature{op, Scalar::f64, Scalar::f64}.expected(sample));
      const double error = std::fabs(float_value(type, sample.result) - truth) / tolerance(x, truth);
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
    return worst;
  }

  static double lowered(Op op, double x, double y = 0, Scalar type = Scalar::f32) {
    Sample sample{{float_bits(type, x), float_bits(type, y)}};
    run_lowered({op, type, type}, {&sample, 1});
    return float_value(type, sample.result);
  }

  std::mt19937_64 random_{1};
};

double ulp(double value) { return std::ldexp(1.0, std::ilogb(value) - 23); }

TEST_F(LowerAlu, IntegerOpsOfEveryWidth) {
  for (auto number = static_cast<unsigned>(Op::iadd); number <= static_cast<unsigned>(Op::uge); ++number) {
    const auto op = static_cast<Op>(number);
    for (Scalar type : kIntegers) {
      const Scalar named = named_scalar(info(op).result);
      expect_exact({op, type, named != Scalar::none ? named : type}, [&](const Sample& sample) {
        return !is(op, Trait::expensive) || sample.operands[1] != 0;
      });
    }
  }
  expect_exact({Op::dot2_ss, Scalar::i32, Scalar::i32});
  expect_exact({Op::dot2_bf16, Scalar::i32, Scalar::f32});
}

TEST_F(LowerAlu, DivisionByConstants) {
  for (Scalar type : {Scalar::i16, Scalar::i32, Scalar::i64}) {
    for (Op op : {Op::udiv, Op::umod, Op::idiv, Op::irem, Op::imod}) {
      const Signature signature{op, type, type};
      for (uint64_t round = 0; round < 24; ++round) {
        const uint64_t divisor = round < 8 ? 2 * round + round % 2 : integer(type);
        if (divisor == 0) continue;
        const uint64_t mask = round % 3 == 0 ? low_mask(1 + random_() % bit_size(type)) : ~uint64_t{0};
        std::vector<Sample> made = samples(signature);
        for (size_t i = 0; i < made.size(); ++i) {
          uint64_t* operands = made[i].operands;
          if (i % 2 == 0) operands[0] = operands[0] / divisor * divisor - i / 2 % 2;
          operands[0] &= mask & low_mask(bit_size(type));
          operands[1] = divisor;
        }
        run_lowered(signature, made, divisor, mask);
        for (const Sample& sample : made) {
          ASSERT_EQ(sample.result, signature.expected(sample))
              << signature << ' ' << sample.operands[0] << " by " << divisor;
        }
      }
    }
  }
}

TEST_F(LowerAlu, ConversionsBetweenFloats) {
  for (Op op : {Op::f2f, Op::f2f_rtz, Op::f2f_sat}) {
    for (Scalar from : kFloats) {
      for (Scalar to : kFloats) expect_exact({op, from, to});
    }
  }
}

TEST_F(LowerAlu, ConversionsBetweenIntegersAndFloats) {
  for (Scalar whole : kIntegers) {
    for (Scalar real : {Scalar::f16, Scalar::f32, Scalar::f64}) {
      const double range = std::ldexp(1.0, static_cast<int>(bit_size(whole)));
      auto x = [&](const Sample& sample) { return float_value(real, sample.operands[0]); };
      expect_exact({Op::i2f, whole, real});
      expect_exact({Op::u2f, whole, real});
      expect_exact({Op::f2i, real, whole},
                   [&](const Sample& sample) { return std::fabs(x(sample)) < range / 2; });
      expect_exact({Op::f2u, real, whole},
                   [&](const Sample& sample) { return x(sample) > -1 && x(sample) < range; });
    }
  }
}

TEST_F(LowerAlu, ExactFloatOps) {
  for (Scalar type : {Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::f64}) {
    auto is_ordinary = [&](const Sample& sample) {
      return std::isnormal(float_value(type, sample.operands[0]));
    };
    for (Op op : {Op::fadd, Op::fmul, Op::fneg, Op::fsign, Op::ffloor, Op::fround_even, Op::frexp_mantissa,
                  Op::fquantize16}) {
      expect_exact({op, type, type});
    }
    for (Op op : {Op::fmin, Op::fmax, Op::fldexp}) expect_exact({op, type, type}, is_ordinary);
    expect_exact({Op::flt, type, Scalar::boolean});
    expect_exact({Op::frexp_exponent, type, Scalar::i32});
  }
  expect_exact({Op::fsqrt, Scalar::f64, Scalar::f64});
  expect_exact({Op::fdiv, Scalar::f64, Scalar::f64}, [](const Sample& sample) {
    const double quotient =
        float_value(Scalar::f64, sample.operands[0]) / float_value(Scalar::f64, sample.operands[1]);
    return std::fpclassify(quotient) != FP_SUBNORMAL;
  });
}

TEST_F(LowerAlu, ApproximationsMeetVulkansBounds) {
  constexpr Scalar kF32 = Scalar::f32;
  auto exponential = [](double x, double y) { return (3 + 2 * std::fabs(x)) * ulp(y); };
  auto logarithmic = [](double x, double y) { return x >= 0.5 && x <= 2 ? 0x1p-21 : 3 * ulp(y); };
  for (double reach : {1.0, 80.0}) {
    for (Op op : {Op::fexp, Op::fexp2}) EXPECT_LE(worst_error(op, kF32, -reach, reach, exponential), 1);
    for (Op op : {Op::flog, Op::flog2})
      EXPECT_LE(worst_error(op, kF32, 0.2 / std::exp(reach), 3 * std::exp(reach), logarithmic), 1);
  }
  EXPECT_LE(worst_error(Op::fdiv, kF32, 1e-9, 1e9, [](double, double y) { return ulp(y); }), 2.5);
  EXPECT_LE(worst_error(Op::frsq, kF32, 1e-9, 1e9, [](double, double y) { return ulp(y); }), 2);
}

// Vulkan asks far less of these.
TEST_F(LowerAlu, TrigonometryIsCloseToFullPrecision) {
  auto mixed = [](double, double y) { return std::max(1.0, std::fabs(y)); };
  for (Op op : {Op::fsin, Op::fcos}) EXPECT_LE(worst_error(op, Scalar::f32, -1e5, 1e5, mixed), 4e-7);
  for (Op op : {Op::ftan, Op::fasin, Op::facos, Op::fatanh})
    EXPECT_LE(worst_error(op, Scalar::f32, -1, 1, mixed), 2e-6) << info(op).name;
  for (Op op : {Op::fatan, Op::fatan2, Op::fsinh, Op::fcosh, Op::ftanh, Op::fasinh}) {
    EXPECT_LE(worst_error(op, Scalar::f32, -9, 9, mixed), 2e-6) << info(op).name;
  }
  for (Op op : {Op::facosh, Op::fpow})
    EXPECT_LE(worst_error(op, Scalar::f32, 1.01, 6, mixed), 3e-6) << info(op).name;
}

TEST_F(LowerAlu, SpecialValues) {
  EXPECT_EQ(lowered(Op::fexp, 0), 1);
  EXPECT_EQ(lowered(Op::fexp2, 10), 1024);
  EXPECT_EQ(lowered(Op::fexp, -HUGE_VAL), 0);
  EXPECT_EQ(lowered(Op::fexp, 89), HUGE_VAL);
  EXPECT_EQ(lowered(Op::flog, 1), 0);
  EXPECT_EQ(lowered(Op::flog2, 0.125), -3);
  EXPECT_EQ(lowered(Op::flog, 0), -HUGE_VAL);
  EXPECT_EQ(lowered(Op::flog, HUGE_VAL), HUGE_VAL);
  EXPECT_EQ(lowered(Op::fpow, 0, 2), 0);
  EXPECT_EQ(lowered(Op::fcos, 0), 1);
  EXPECT_EQ(lowered(Op::ftanh, 1e30), 1);
  EXPECT_EQ(lowered(Op::ftanh, -1e30), -1);
  EXPECT_EQ(lowered(Op::fatan2, 0, 0), 0);
  EXPECT_NEAR(lowered(Op::fatan2, HUGE_VAL, -HUGE_VAL), 2.356194, 2e-6);
  EXPECT_EQ(lowered(Op::fmod, -5.5, 2), 0.5);
  EXPECT_EQ(lowered(Op::frem, -5.5, 2), -1.5);
  EXPECT_LE(std::fabs(lowered(Op::fsin, 1e20)), 1);
  EXPECT_EQ(lowered(Op::fsinh, 89), HUGE_VAL);
  EXPECT_TRUE(std::isnan(lowered(Op::flog, -1)));
  EXPECT_TRUE(std::isnan(lowered(Op::fasin, HUGE_VAL)));
  for (Op op : {Op::fexp, Op::flog, Op::fsin, Op::ftanh})
    EXPECT_TRUE(std::isnan(lowered(op, NAN))) << info(op).name;
}

}  // namespace
}  // namespace tessera
