// Chooses the rule for each ALU op that the target lacks, or that has a cheaper form.
#include <cmath>
#include <optional>

#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/alu/rules.h"
#include "compiler/lower/operations.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

bool divides_by_constant(const Instr* instr) {
  return is_integer_division(instr->op) && instr->type.bits() >= 32 && instr->arg(1)->is_constant() &&
         !instr->arg(1)->equals(0);
}

// A power of two has an exact reciprocal.
Value multiply_by_reciprocal(Builder& b, const Instr* instr) {
  if (instr->op != Op::fdiv || !instr->arg(1)->is_constant()) return nullptr;
  const double divisor = instr->arg(1)->float_value();
  int exponent = 0;
  if (std::fabs(std::frexp(divisor, &exponent)) != 0.5) return nullptr;
  Value reciprocal = b.literal(instr->type.scalar, 1 / divisor);
  return reciprocal->float_value() * divisor == 1 ? b.fmul(instr->arg(0), reciprocal) : nullptr;
}

}  // namespace

bool alu(Shader& shader, const Capabilities& caps) {
  std::optional<analysis::ValueRanges> ranges;
  if (any_of(shader.body(), &divides_by_constant)) ranges.emplace(shader);
  auto rule = [&](Builder& b, Instr* instr) -> Value {
    if (!instr->is(Trait::alu) || !instr->type.is_scalar()) return nullptr;
    if (divides_by_constant(instr)) {
      Value dividend = instr->arg(0);
      return divide_by_constant(b, instr, ranges ? (*ranges)[dividend].max : low_mask(dividend->type.bits()));
    }
    if (Value product = multiply_by_reciprocal(b, instr)) return product;
    if (caps.has(instr)) return nullptr;
    if (Value converted = lower_conversion(b, caps, instr)) return converted;
    Value lowered =
        is_float(instr->arg(0)->type.scalar) ? lower_float(b, caps, instr) : lower_integer(b, instr);
    assert(lowered != nullptr);
    return lowered;
  };
  return rewrite(shader, rule, Revisit::yes);
}

}  // namespace tessera::lower
