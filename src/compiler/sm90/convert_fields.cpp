// Quantised data is decoded as float((word >> shift) & mask) + constant. Masking the field where it lies,
// into the mantissa of a power of two whose ulp is the field's unit, leaves only a subtraction: two exact
// instructions for four, and one for three on the integer pipe.
#include <bit>
#include <cmath>

#include "compiler/ir/walk.h"
#include "compiler/sm90/passes.h"
#include "util/bits.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

constexpr unsigned kMantissaBits = 23;
// Keeps every sum here exact.
constexpr double kMaxAddend = 1 << 12;
constexpr unsigned kMaxShift = 16;

// (word >> shift) & mask
struct BitField {
  Value word;
  unsigned shift;
  uint32_t mask;
};

// The bits of `mask` in value >> shift, traced back as far as they are only moved.
BitField field_of(Value value, unsigned shift, uint32_t mask) {
  const uint64_t own = low_mask(value->type.bits()) >> shift;
  const Value from = value->is(Trait::alu) ? value->arg(0) : nullptr;
  mask &= own;
  if (from == nullptr || from->type.bits() > 32) return {value, shift, mask};
  const bool is_extended = (uint64_t{mask} << shift) > low_mask(from->type.bits());
  if (value->op == Op::u2u || (value->op == Op::i2i && !is_extended)) return field_of(from, shift, mask);
  if (value->arg_count() == 2 && value->arg(1)->is_constant()) {
    const uint64_t constant = value->arg(1)->bits();
    if (value->op == Op::iand) return field_of(from, shift, mask & (constant >> shift));
    if (value->op == Op::ushr && shift + constant < 32) return field_of(from, shift + constant, mask);
  }
  return {value, shift, mask};
}

bool is_conversion(const Instr* instr) {
  return (instr->op == Op::u2f || instr->op == Op::i2f) && instr->type == Scalar::f32 &&
         instr->arg(0)->type == Scalar::i32;
}

Value convert(Builder& b, const Instr* conversion, double addend) {
  Value integer = conversion->arg(0);
  if (conversion->op == Op::i2f && integer->op == Op::iadd && integer->arg(1)->is_constant()) {
    addend += static_cast<double>(integer->arg(1)->signed_value());
    integer = integer->arg(0);
  }
  // Flipping the sign bit of a signed field adds its weight.
  const bool is_signed =
      conversion->op == Op::i2f && integer->op == Op::i2i && integer->arg(0)->type == Scalar::i8;
  BitField field = field_of(is_signed ? integer->arg(0) : integer, 0, UINT32_MAX);
  const uint32_t sign = is_signed ? 0x80 : 0;
  const bool saves = addend != 0 || is_signed || field.word->type == Scalar::i32;
  addend -= sign;
  if (!saves || std::abs(addend) > kMaxAddend || addend != std::trunc(addend) || field.mask > 0xffff)
    return nullptr;

  Value word = b.u2u(Scalar::i32, field.word);
  if (field.shift >= kMaxShift) {
    word = b.ushr(word, kMaxShift);
    field.shift -= kMaxShift;
  }
  const double power = std::ldexp(1.0, static_cast<int>(kMantissaBits - field.shift));
  if (field.shift + std::bit_width(field.mask | sign) > kMantissaBits || std::abs(addend) >= power)
    return nullptr;
  const uint32_t flipped = std::bit_cast<uint32_t>(static_cast<float>(power)) | sign << field.shift;
  Value bits = b.ixor(b.iand(word, field.mask << field.shift), flipped);
  b.mode = Mode::exact;
  return b.fadd(b.bitcast(Scalar::f32, bits), addend - power);
}

}  // namespace

bool convert_fields(Shader& shader) {
  const bool sums = rewrite(shader, [](Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::fadd || !is_conversion(instr->arg(0)) || !instr->arg(1)->is_constant())
      return nullptr;
    return convert(b, instr->arg(0), instr->arg(1)->float_value());
  });
  const bool others = rewrite(
      shader, [](Builder& b, Instr* instr) { return is_conversion(instr) ? convert(b, instr, 0) : nullptr; });
  return sums || others;
}

}  // namespace tessera::sm90
