// Extended instruction sets: GLSL.std.450, debugPrintf and debug information.
#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/NonSemanticDebugPrintf.h>
#include <spirv/unified1/NonSemanticShaderDebugInfo100.h>

#include <cmath>
#include <numbers>

#include "compiler/spirv/reader.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

using ir::Builder;
using ir::Mode;

// The operands before these name the set and the instruction.
constexpr uint32_t kX = 2, kY = 3, kZ = 4;

std::optional<Op> float_op(uint32_t instruction) {
  switch (instruction) {
    case GLSLstd450Round:
    case GLSLstd450RoundEven: return Op::fround_even;
    case GLSLstd450Trunc: return Op::ftrunc;
    case GLSLstd450FAbs: return Op::fabs;
    case GLSLstd450FSign: return Op::fsign;
    case GLSLstd450Floor: return Op::ffloor;
    case GLSLstd450Ceil: return Op::fceil;
    case GLSLstd450Fract: return Op::ffract;
    case GLSLstd450Sin: return Op::fsin;
    case GLSLstd450Cos: return Op::fcos;
    case GLSLstd450Tan: return Op::ftan;
    case GLSLstd450Asin: return Op::fasin;
    case GLSLstd450Acos: return Op::facos;
    case GLSLstd450Atan: return Op::fatan;
    case GLSLstd450Sinh: return Op::fsinh;
    case GLSLstd450Cosh: return Op::fcosh;
    case GLSLstd450Tanh: return Op::ftanh;
    case GLSLstd450Asinh: return Op::fasinh;
    case GLSLstd450Acosh: return Op::facosh;
    case GLSLstd450Atanh: return Op::fatanh;
    case GLSLstd450Atan2: return Op::fatan2;
    case GLSLstd450Pow: return Op::fpow;
    case GLSLstd450Exp: return Op::fexp;
    case GLSLstd450Log: return Op::flog;
    case GLSLstd450Exp2: return Op::fexp2;
    case GLSLstd450Log2: return Op::flog2;
    case GLSLstd450Sqrt: return Op::fsqrt;
    case GLSLstd450InverseSqrt: return Op::frsq;

    case GLSLstd450Fma: return Op::ffma;
    case GLSLstd450Ldexp: return Op::fldexp;
    default: return std::nullopt;
  }
}

std::optional<Op> integer_op(uint32_t instruction) {
  switch (instruction) {
    case GLSLstd450SAbs: return Op::iabs;
    case GLSLstd450SSign: return Op::isign;
    case GLSLstd450UMin: return Op::umin;
    case GLSLstd450SMin: return Op::imin;
    case GLSLstd450UMax: return Op::umax;
    case GLSLstd450SMax: return Op::imax;
    case GLSLstd450FindILsb: return Op::find_lsb;
    case GLSLstd450FindSMsb: return Op::ifind_msb;
    case GLSLstd450FindUMsb: return Op::ufind_msb;
    default: return std::nullopt;
  }
}

// The first `count` operands, which have one type.
std::array<Leaves, 3> alike(Reader& r, uint32_t count, Class expected = Class::floating) {
  std::array<Leaves, 3> operands = {r.components(kX, expected)};
  for (uint32_t i = 1; i < count; ++i) operands[i] = r.flat(kX + i, *r.operand(kX).type);
  set_float_mode(r, operands[0][0]->type.scalar);
  return operands;
}

Leaves map(Reader& r, size_t count, FunctionRef<Value(size_t)> compute) {
  const Leaves values = r.allocate(count);
  for (size_t i = 0; i < count; ++i) values[i] = compute(i);
  return values;
}

void define_map(Reader& r, uint32_t count, Class expected, FunctionRef<Value(Value, Value, Value)> compute) {
  const std::array<Leaves, 3> in = alike(r, count, expected);
  r.define(map(r, in[0].size(), [&](size_t i) {
    return compute(in[0][i], count > 1 ? in[1][i] : nullptr, count > 2 ? in[2][i] : nullptr);
  }));
}

void clamp(Reader& r, Op max, Op min) {
  define_map(r, 3, Class::integer, [&](Value x, Value low, Value high) {
    return r.b.alu(min, {r.b.alu(max, {x, low}), high});
  });
}

// Equal floats differ at most in the sign of a zero, and then the negative one is the less.
Value order_zeros(Builder& b, Op op, Value x, Value y, Value unless_equal) {
  const Scalar bits = ir::integer_of_size(x->type.bits());
  Value merged = b.alu(op == Op::fmin ? Op::ior : Op::iand, {b.bitcast(bits, x), b.bitcast(bits, y)});
  Value equal = b.feq(x, y);
  return b.select(equal, b.bitcast(x->type.scalar, merged), unless_equal);
}

// Applies each op in turn to the first operand and the next one.
void bound(Reader& r, std::initializer_list<Op> ops, bool nan_loses) {
  Builder& b = r.b;
  const std::array<Leaves, 3> in = alike(r, 1 + ops.size());
  const bool zeros_matter = any(b.mode & Mode::keep_specials);
  if (nan_loses) b.mode = b.mode | Mode::keep_specials;
  r.define(map(r, in[0].size(), [&](size_t i) {
    Value value = in[0][i];
    const Leaves* next = &in[1];
    for (Op op : ops) {
      Value limit = (*next++)[i];
      Value bounded = b.alu(op, {value, limit});
      value = zeros_matter ? order_zeros(b, op, value, limit, bounded) : bounded;
    }
    return value;
  }));
}

void times(Reader& r, double factor) {
  define_map(r, 1, Class::floating, [&](Value x, Value, Value) { return r.b.fmul(x, factor); });
}

// Exact at both ends, as x + a * (y - x) is not.
Value mix(Builder& b, Value x, Value y, Value a) {
  if (b.mode != Mode::none) return multiply_add(b, y, a, b.fmul(x, b.fsub(1.0, a)));
  return b.ffma(y, a, b.ffma(b.fneg(x), a, x));
}

Value smooth_step(Builder& b, Value low, Value high, Value x) {
  Value rise = b.fsub(x, low);
  Value t = b.fmin(b.fmax(b.fdiv(rise, b.fsub(high, low)), 0.0), 1.0);
  Value square = b.fmul(t, t);
  return b.fmul(square, multiply_add(b, t, -2.0, 3.0));
}

Value length(Builder& b, ValueSpan x) { return x.size() == 1 ? b.fabs(x[0]) : b.fsqrt(dot(b, x, x)); }

void distance(Reader& r) {
  const std::array<Leaves, 3> in = alike(r, 2);
  r.define(length(r.b, map(r, in[0].size(), [&](size_t i) { return r.b.fsub(in[0][i], in[1][i]); })));
}

void normalize(Reader& r) {
  const Leaves x = alike(r, 1)[0];
  Value scale = r.b.frsq(dot(r.b, x, x));
  r.define(map(r, x.size(), [&](size_t i) { return r.b.fmul(x[i], scale); }));
}

void cross(Reader& r) {
  const std::array<Leaves, 3> in = alike(r, 2);
  r.require(in[0].size() == 3, "the vectors do not have three components");
  r.define(map(r, 3, [&](size_t i) {
    const size_t j = (i + 1) % 3, k = (i + 2) % 3;
    return multiply_add(r.b, in[0][j], in[1][k], r.b.fneg(r.b.fmul(in[0][k], in[1][j])));
  }));
}

void face_forward(Reader& r) {
  const std::array<Leaves, 3> in = alike(r, 3);
  Value faces = r.b.flt(dot(r.b, in[2], in[1]), 0.0);
  r.define(map(r, in[0].size(), [&](size_t i) { return r.b.select(faces, in[0][i], r.b.fneg(in[0][i])); }));
}

void reflect(Reader& r) {
  const std::array<Leaves, 3> in = alike(r, 2);
  Value scale = r.b.fmul(dot(r.b, in[1], in[0]), -2.0);
  r.define(map(r, in[0].size(), [&](size_t i) { return multiply_add(r.b, scale, in[1][i], in[0][i]); }));
}

void refract(Reader& r) {
  Builder& b = r.b;
  const std::array<Leaves, 3> in = alike(r, 2);
  Value eta = b.f2f(in[0][0]->type.scalar, r.scalar(kZ, Class::floating));
  Value cosine = dot(b, in[1], in[0]);
  Value sine_squared = b.fsub(1.0, b.fmul(cosine, cosine));
  Value k = b.fsub(1.0, b.fmul(b.fmul(eta, eta), sine_squared));
  Value scale = b.fneg(multiply_add(b, eta, cosine, b.fsqrt(k)));
  Value reflects = b.flt(k, 0.0);
  r.define(map(r, in[0].size(), [&](size_t i) {
    return b.select(reflects, 0.0, multiply_add(b, scale, in[1][i], b.fmul(eta, in[0][i])));
  }));
}

Value fraction(Builder& b, Value x) {
  Value rest = b.fsub(x, b.ftrunc(x));
  if (!any(b.mode & Mode::keep_specials)) return rest;
  // An infinity leaves nothing, and a zero has x's sign.
  const Scalar bits = ir::integer_of_size(x->type.bits());
  Value sign = b.iand(b.bitcast(bits, x), ~low_mask(x->type.bits() - 1));
  Value finite = b.select(b.feq(b.fabs(x), HUGE_VAL), 0.0, rest);
  return b.bitcast(x->type.scalar, b.ior(b.bitcast(bits, finite), sign));
}

// Modf and Frexp give their second part through a pointer or in a struct.
void split(Reader& r, bool is_modf, bool is_struct) {
  Builder& b = r.b;
  const Leaves x = alike(r, 1)[0];
  r.require(!is_struct || (r.result_type().kind == Kind::structure && r.result_type().count == 2),
            "the result type is not a struct of two");
  const Type& second = is_struct ? r.result_type().part(1) : *r.pointer(kY).pointee;
  r.require(second.is_scalar_or_vector() && second.leaves == x.size() &&
                (is_modf ? second.ir.scalar == x[0]->type.scalar : ir::is_integer(second.ir.scalar)),
            "the second part has the wrong type");
  const Leaves parts = map(r, 2 * x.size(), [&](size_t i) {
    if (i < x.size()) return is_modf ? fraction(b, x[i]) : b.frexp_mantissa(x[i]);
    return is_modf ? b.ftrunc(x[i - x.size()]) : b.i2i(second.ir.scalar, b.frexp_exponent(x[i - x.size()]));
  });
  if (!is_struct) store(r, r.pointer(kY), {&second, parts.last(x.size())});
  r.define(is_struct ? parts : parts.first(x.size()));
}

enum class Packing : uint8_t { unorm, snorm, half };

double norm_scale(Packing packing, uint32_t bits) {
  return static_cast<double>(low_mask(packing == Packing::snorm ? bits - 1 : bits));
}

void pack(Reader& r, Packing packing, uint32_t count) {
  Builder& b = r.b;
  const uint32_t bits = 32 / count;
  const Leaves x = r.components(kX, Class::floating, count);
  const Leaves fields = map(r, count, [&](size_t i) {
    if (packing == Packing::half) return b.f2f(Scalar::f16, x[i]);
    Value clamped = b.fmin(b.fmax(x[i], packing == Packing::snorm ? -1.0 : 0.0), 1.0);
    Value rounded = b.f2i(Scalar::i32, b.fround_even(b.fmul(clamped, norm_scale(packing, bits))));
    return b.u2u(ir::integer_of_size(bits), rounded);
  });
  r.define(b.reinterpret(b.vec(fields), Scalar::i32));
}

void unpack(Reader& r, Packing packing, uint32_t count) {
  Builder& b = r.b;
  const uint32_t bits = 32 / count;
  Value word = r.word(kX);
  r.define(map(r, count, [&](size_t i) {
    if (packing == Packing::half) {
      return b.f2f(Scalar::f32, b.bitcast(Scalar::f16, b.u2u(Scalar::i16, b.ushr(word, i * bits))));
    }
    Value field = packing == Packing::snorm ? b.ibitfield_extract(word, i * bits, bits)
                                            : b.ubitfield_extract(word, i * bits, bits);
    Value value = b.fdiv(b.i2f(Scalar::f32, field), norm_scale(packing, bits));
    return packing == Packing::snorm ? b.fmax(value, -1.0) : value;
  }));
}

void reinterpret(Reader& r, ir::Type from, ir::Type to) {
  const Object x = r.operand(kX);
  r.require(x.type->ir == from, "its operand has the wrong type");
  define_whole(r, r.b.reinterpret(r.b.vec(x.leaves), to));
}

Value square_matrix(Reader& r) {
  Value matrix = matrix_operand(r, kX);
  r.require(matrix->type.rows == matrix->type.columns, "the matrix is not square");
  return matrix;
}

void read_glsl(Reader& r, uint32_t instruction) {
  Builder& b = r.b;
  constexpr Class kFloat = Class::floating;

  if (const std::optional<Op> op = float_op(instruction)) return define_componentwise(r, *op, kFloat, kX);
  if (const std::optional<Op> op = integer_op(instruction))
    return define_componentwise(r, *op, Class::integer, kX);
  switch (instruction) {
    case GLSLstd450Radians: return times(r, std::numbers::pi / 180);
    case GLSLstd450Degrees: return times(r, 180 / std::numbers::pi);
    case GLSLstd450FMin: return bound(r, {Op::fmin}, false);
    case GLSLstd450NMin: return bound(r, {Op::fmin}, true);
    case GLSLstd450FMax: return bound(r, {Op::fmax}, false);
    case GLSLstd450NMax: return bound(r, {Op::fmax}, true);
    case GLSLstd450FClamp: return bound(r, {Op::fmax, Op::fmin}, false);
    case GLSLstd450NClamp: return bound(r, {Op::fmax, Op::fmin}, true);
    case GLSLstd450UClamp: return clamp(r, Op::umax, Op::umin);
    case GLSLstd450SClamp: return clamp(r, Op::imax, Op::imin);
    case GLSLstd450FMix:
      return define_map(r, 3, kFloat, [&](Value x, Value y, Value a) { return mix(b, x, y, a); });
    case GLSLstd450Step:
      return define_map(r, 2, kFloat, [&](Value edge, Value x, Value) {
        return b.select(b.flt(x, edge), b.literal(x->type.scalar, 0.0), 1.0);
      });
    case GLSLstd450SmoothStep:
      return define_map(r, 3, kFloat,
                        [&](Value low, Value high, Value x) { return smooth_step(b, low, high, x); });
    case GLSLstd450Modf: return split(r, true, false);
    case GLSLstd450ModfStruct: return split(r, true, true);
    case GLSLstd450Frexp: return split(r, false, false);
    case GLSLstd450FrexpStruct: return split(r, false, true);
    case GLSLstd450PackSnorm4x8: return pack(r, Packing::snorm, 4);
    case GLSLstd450PackUnorm4x8: return pack(r, Packing::unorm, 4);
    case GLSLstd450PackSnorm2x16: return pack(r, Packing::snorm, 2);
    case GLSLstd450PackUnorm2x16: return pack(r, Packing::unorm, 2);
    case GLSLstd450PackHalf2x16: return pack(r, Packing::half, 2);
    case GLSLstd450UnpackSnorm4x8: return unpack(r, Packing::snorm, 4);
    case GLSLstd450UnpackUnorm4x8: return unpack(r, Packing::unorm, 4);
    case GLSLstd450UnpackSnorm2x16: return unpack(r, Packing::snorm, 2);
    case GLSLstd450UnpackUnorm2x16: return unpack(r, Packing::unorm, 2);
    case GLSLstd450UnpackHalf2x16: return unpack(r, Packing::half, 2);
    case GLSLstd450PackDouble2x32: return reinterpret(r, {Scalar::i32, 2}, Scalar::f64);
    case GLSLstd450UnpackDouble2x32: return reinterpret(r, Scalar::f64, {Scalar::i32, 2});
    case GLSLstd450Length: return r.define(length(b, alike(r, 1)[0]));
    case GLSLstd450Distance: return distance(r);
    case GLSLstd450Normalize: return normalize(r);
    case GLSLstd450Cross: return cross(r);
    case GLSLstd450FaceForward: return face_forward(r);
    case GLSLstd450Reflect: return reflect(r);
    case GLSLstd450Refract: return refract(r);
    case GLSLstd450MatrixInverse: return define_whole(r, b.matrix_inverse(square_matrix(r)));
    case GLSLstd450Determinant: {
      Value matrix = square_matrix(r);
      return r.define(b.matrix_determinant(matrix->type.scalar, matrix));
    }
    default: r.in.unsupported("GLSL.std.450", instruction);
  }
}

void read_printf(Reader& r) {
  Values arguments;
  for (uint32_t i = kY; i < r.in.size(); ++i) {
    const Object argument = r.operand(i);
    arguments.push_back(argument.type->is_physical_pointer() ? physical_address(r.b, argument.leaves)
                                                             : r.b.vec(r.components(i, Class::any)));
  }
  r.b.debug_print(arguments, r.string_index(r.in[kX]));
}

}  // namespace

void read_extended(Reader& r) {
  const std::string_view set = r.module.instruction_set(r.in);
  const uint32_t instruction = r.in[1];

  if (set == "GLSL.std.450") return read_glsl(r, instruction);
  if (set == "NonSemantic.DebugPrintf" && instruction == NonSemanticDebugPrintfDebugPrintf)
    return read_printf(r);
  if (set == "NonSemantic.Shader.DebugInfo.100" && instruction == NonSemanticShaderDebugInfo100DebugLine) {
    return r.set_line(r.in);
  }
  if (!r.module.is_annotation(r.in)) r.in.fail(concat("the instruction set \"", set, "\" is not supported"));
}

}  // namespace tessera::spirv
