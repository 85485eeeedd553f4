#include "compiler/ir/type.h"

#include <bit>

#include "util/text.h"

namespace tessera::ir {

FloatFormat float_format(Scalar scalar) {
  constexpr FloatFormat kFormats[] = {kE4M3, kE5M2, kFloat16, kBfloat16, kFloat32, kFloat64};
  assert(is_float(scalar));
  return kFormats[static_cast<unsigned>(scalar) - static_cast<unsigned>(Scalar::e4m3)];
}

double float_value(Scalar scalar, uint64_t bits) { return decode_float(float_format(scalar), bits); }

uint64_t float_bits(Scalar scalar, double value) {
  if (scalar == Scalar::f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return encode_float(float_format(scalar), value);
}

Type Type::matrix(Scalar element, unsigned rows, unsigned columns) {
  Type type(element, rows);
  type.form = Form::matrix;
  type.columns = columns;
  return type;
}

Type Type::cmat(Scalar element, Scope scope, unsigned rows, unsigned columns, Use use) {
  Type type = matrix(element, rows, columns);
  type.form = Form::cmat;
  type.scope = scope;
  type.use = use;
  return type;
}

std::string_view name(Scalar scalar) {
  constexpr std::string_view kNames[] = {"none", "bool", "i8",  "i16",  "i32", "i64",
                                         "e4m3", "e5m2", "f16", "bf16", "f32", "f64"};
  return kNames[static_cast<unsigned>(scalar)];
}

std::string_view name(Use use) { return use == Use::a ? "a" : use == Use::b ? "b" : "accumulator"; }

std::string to_string(Type type) {
  const std::string_view element = name(type.scalar);
  if (type.is_matrix()) return concat("matrix<", element, ", ", type.rows, ", ", type.columns, ">");
  if (type.is_cmat()) {
    const std::string_view scope = info(Attribute::scope).names[static_cast<unsigned>(type.scope)];
    return concat("cmat<", element, ", ", scope, ", ", type.rows, ", ", type.columns, ", ", name(type.use),
                  ">");
  }
  return type.is_vector() ? concat(element, "x", type.rows) : concat(element);
}

}  // namespace tessera::ir
