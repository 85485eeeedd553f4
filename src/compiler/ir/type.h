// The types of IR values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/ir/ops.h"
#include "tessera/target.h"
#include "util/float_formats.h"

namespace tessera::ir {

constexpr bool is_integer(Scalar scalar) { return scalar >= Scalar::i8 && scalar <= Scalar::i64; }
constexpr bool is_float(Scalar scalar) { return scalar >= Scalar::e4m3; }

constexpr unsigned bit_size(Scalar scalar) {
  switch (scalar) {
    case Scalar::none: return 0;
    case Scalar::boolean: return 1;
    case Scalar::i8:
    case Scalar::e4m3:
    case Scalar::e5m2: return 8;
    case Scalar::i16:
    case Scalar::f16:
    case Scalar::bf16: return 16;
    case Scalar::i32:
    case Scalar::f32: return 32;
    default: return 64;
  }
}

// In memory, where a boolean takes a word.
constexpr unsigned byte_size(Scalar scalar) { return scalar == Scalar::boolean ? 4 : bit_size(scalar) / 8; }

constexpr Scalar integer_of_size(unsigned bits) {
  return bits == 8 ? Scalar::i8 : bits == 16 ? Scalar::i16 : bits == 32 ? Scalar::i32 : Scalar::i64;
}

FloatFormat float_format(Scalar scalar);
double float_value(Scalar scalar, uint64_t bits);
uint64_t float_bits(Scalar scalar, double value);

enum class Form : uint8_t { vector, matrix, cmat };
enum class Use : uint8_t { a, b, accumulator };

// A scalar is a vector of one. The default is the type of an instruction that has no value.
struct Type {
  Scalar scalar = Scalar::none;
  Form form = Form::vector;
  Scope scope = Scope::invocation;
  Use use = Use::a;
  uint16_t rows = 1;
  uint16_t columns = 1;

  constexpr Type() = default;
  constexpr Type(Scalar element, unsigned components = 1) : scalar(element), rows(components) {}
  static Type matrix(Scalar element, unsigned rows, unsigned columns);
  static Type cmat(Scalar element, Scope scope, unsigned rows, unsigned columns, Use use);

  bool is_none() const { return scalar == Scalar::none; }
  bool is_scalar() const { return form == Form::vector && rows == 1; }
  bool is_vector() const { return form == Form::vector && rows > 1; }
  bool is_matrix() const { return form == Form::matrix; }
  bool is_cmat() const { return form == Form::cmat; }

  unsigned components() const { return unsigned{rows} * columns; }
  // Of one element.
  unsigned bits() const { return bit_size(scalar); }
  // Of all elements.
  unsigned bytes() const { return components() * byte_size(scalar); }

  Type with(Scalar element) const {
    Type type = *this;
    type.scalar = element;
    return type;
  }

  bool operator==(const Type&) const = default;
};

std::string_view name(Scalar scalar);
std::string_view name(Use use);
std::string to_string(Type type);

}  // namespace tessera::ir
