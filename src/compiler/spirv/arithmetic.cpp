// Arithmetic, comparisons, conversions and ordinary matrices.
#include <algorithm>
#include <cmath>

#include "compiler/spirv/reader.h"

namespace tessera::spirv {
namespace {

using ir::Mode;

// An instruction that is one IR op on each component.
struct Componentwise {
  Op op;
  Class operands;
  bool swaps = false;
  bool inverts = false;
};

std::optional<Componentwise> componentwise(uint32_t opcode) {
  using Rule = Componentwise;
  constexpr Class kBool = Class::boolean, kInt = Class::integer, kFloat = Class::floating;
  constexpr bool kSwapped = true, kInOrder = false, kInverted = true;
  switch (opcode) {
    case spv::OpSNegate: return Rule{Op::ineg, kInt};
    case spv::OpIAdd: return Rule{Op::iadd, kInt};
    case spv::OpISub: return Rule{Op::isub, kInt};
    case spv::OpIMul: return Rule{Op::imul, kInt};
    case spv::OpUDiv: return Rule{Op::udiv, kInt};
    case spv::OpSDiv: return Rule{Op::idiv, kInt};
    case spv::OpUMod: return Rule{Op::umod, kInt};
    case spv::OpSRem: return Rule{Op::irem, kInt};
    case spv::OpSMod: return Rule{Op::imod, kInt};
    case spv::OpFNegate: return Rule{Op::fneg, kFloat};
    case spv::OpFAdd: return Rule{Op::fadd, kFloat};
    case spv::OpFSub: return Rule{Op::fsub, kFloat};
    case spv::OpFMul: return Rule{Op::fmul, kFloat};
    case spv::OpFDiv: return Rule{Op::fdiv, kFloat};
    case spv::OpFRem: return Rule{Op::frem, kFloat};
    case spv::OpFMod: return Rule{Op::fmod, kFloat};
    case spv::OpFmaKHR: return Rule{Op::ffma, kFloat};
    case spv::OpQuantizeToF16: return Rule{Op::fquantize16, kFloat};
    case spv::OpShiftLeftLogical: return Rule{Op::ishl, kInt};
    case spv::OpShiftRightLogical: return Rule{Op::ushr, kInt};
    case spv::OpShiftRightArithmetic: return Rule{Op::ishr, kInt};
    case spv::OpBitwiseAnd: return Rule{Op::iand, kInt};
    case spv::OpBitwiseOr: return Rule{Op::ior, kInt};
    case spv::OpBitwiseXor: return Rule{Op::ixor, kInt};
    case spv::OpNot: return Rule{Op::inot, kInt};
    case spv::OpBitFieldInsert: return Rule{Op::bitfield_insert, kInt};
    case spv::OpBitFieldSExtract: return Rule{Op::ibitfield_extract, kInt};
    case spv::OpBitFieldUExtract: return Rule{Op::ubitfield_extract, kInt};
    case spv::OpBitReverse: return Rule{Op::bit_reverse, kInt};
    case spv::OpBitCount: return Rule{Op::bit_count, kInt};
    case spv::OpLogicalEqual: return Rule{Op::ixor, kBool, kInOrder, kInverted};
    case spv::OpLogicalNotEqual: return Rule{Op::ixor, kBool};
    case spv::OpLogicalAnd: return Rule{Op::iand, kBool};
    case spv::OpLogicalOr: return Rule{Op::ior, kBool};
    case spv::OpLogicalNot: return Rule{Op::inot, kBool};
    case spv::OpIEqual: return Rule{Op::ieq, kInt};
    case spv::OpINotEqual: return Rule{Op::ine, kInt};
    case spv::OpULessThan: return Rule{Op::ult, kInt};
    case spv::OpUGreaterThan: return Rule{Op::ult, kInt, kSwapped};
    case spv::OpUGreaterThanEqual: return Rule{Op::uge, kInt};
    case spv::OpULessThanEqual: return Rule{Op::uge, kInt, kSwapped};
    case spv::OpSLessThan: return Rule{Op::ilt, kInt};
    case spv::OpSGreaterThan: return Rule{Op::ilt, kInt, kSwapped};
    case spv::OpSGreaterThanEqual: return Rule{Op::ige, kInt};
    case spv::OpSLessThanEqual: return Rule{Op::ige, kInt, kSwapped};
    case spv::OpFOrdEqual: return Rule{Op::feq, kFloat};
    case spv::OpFUnordNotEqual: return Rule{Op::fneu, kFloat};
    case spv::OpFOrdLessThan: return Rule{Op::flt, kFloat};
    case spv::OpFOrdGreaterThan: return Rule{Op::flt, kFloat, kSwapped};
    case spv::OpFOrdGreaterThanEqual: return Rule{Op::fge, kFloat};
    case spv::OpFOrdLessThanEqual: return Rule{Op::fge, kFloat, kSwapped};
    case spv::OpFUnordLessThan: return Rule{Op::fge, kFloat, kInOrder, kInverted};
    case spv::OpFUnordGreaterThan: return Rule{Op::fge, kFloat, kSwapped, kInverted};
    case spv::OpFUnordGreaterThanEqual: return Rule{Op::flt, kFloat, kInOrder, kInverted};
    case spv::OpFUnordLessThanEqual: return Rule{Op::flt, kFloat, kSwapped, kInverted};
    default: return std::nullopt;
  }
}

Value cmat_operand(Reader& r, uint32_t index, Class expected) {
  const Object matrix = r.operand(index);
  r.require(matrix.type->kind == Kind::cmat && belongs_to(matrix.type->ir.scalar, expected),
            "an operand has the wrong type");
  set_float_mode(r, matrix.type->ir.scalar);
  return matrix[0];
}

void read_cmat_arithmetic(Reader& r, const Componentwise& rule) {
  const ir::OpInfo& info = ir::info(rule.op);
  const size_t count = info.operands.size();
  r.require(info.result == ir::Constraint::same && count <= 2 &&
                (count == 1 || info.operands[1].constraint == ir::Constraint::same),
            "it does not apply to cooperative matrices");
  Value x = cmat_operand(r, 0, rule.operands);
  r.define(count == 1 ? r.b.cmat_unary_op(x->type, x, rule.op)
                      : r.b.cmat_binary_op(x, r.flat(1, *r.operand(0).type)[0], rule.op));
}

void read_componentwise(Reader& r, const Componentwise& rule) {
  if (r.result_type().kind == Kind::cmat) return read_cmat_arithmetic(r, rule);
  // An unordered comparison is there for the sake of NaNs.
  if (rule.inverts && rule.operands == Class::floating) r.b.mode = Mode::keep_specials;
  define_componentwise(r, rule.op, rule.operands, 0, rule.swaps, rule.inverts);
}

Value exponent_word(ir::Builder& b, Value exponent) {
  if (exponent->type == Scalar::i64) exponent = b.imin(b.imax(exponent, INT32_MIN), INT32_MAX);
  return b.i2i(Scalar::i32, exponent);
}

Op narrowing_op(const Reader& r) {
  const Decorations& decorations = r.module.decorations(r.in.result);
  const uint32_t rounding = decorations.find(spv::DecorationFPRoundingMode).value_or(spv::FPRoundingModeRTE);
  r.require(rounding == spv::FPRoundingModeRTE || rounding == spv::FPRoundingModeRTZ,
            "its rounding mode is not supported");
  if (decorations.has(spv::DecorationSaturatedToLargestFloat8NormalConversionEXT)) return Op::f2f_sat;
  return rounding == spv::FPRoundingModeRTZ ? Op::f2f_rtz : Op::f2f;
}

void convert(Reader& r, Op op, Class from, Class to) {
  const ir::Type result = r.result_type().ir;
  r.require(belongs_to(result.scalar, to), "the result type is wrong");
  set_float_mode(r, result.scalar);
  // An integer that is too large for f32 to hold exactly overflows an 8-bit float either way.
  const bool saturates = from == Class::integer && to == Class::floating && narrowing_op(r) == Op::f2f_sat;
  if (result.is_cmat()) {
    Value matrix = cmat_operand(r, 0, from);
    if (saturates) matrix = r.b.cmat_unary_op(matrix->type.with(Scalar::f32), matrix, op);
    return r.define(convert_cmat(r, matrix, saturates ? Op::f2f_sat : op));
  }
  const Leaves source = r.components(0, from, r.result_type().leaves);
  set_float_mode(r, source[0]->type.scalar);
  r.define_each([&](uint32_t i) {
    Value value = r.b.alu(op, source.subspan(i, 1), saturates ? Scalar::f32 : result.scalar);
    return saturates ? r.b.f2f_sat(result.scalar, value) : value;
  });
}

// A physical pointer counts as its address.
Value numeric_operand(Reader& r) {
  const Object source = r.operand(0);
  return source.type->is_physical_pointer() ? physical_address(r.b, source.leaves) : nullptr;
}

void bitcast(Reader& r) {
  const Type& type = r.result_type();
  const Object source = r.operand(0);
  if (type.kind == Kind::pointer && source.type->kind == Kind::pointer) {
    r.require(type.storage == source.type->storage, "the storage classes differ");
    if (source.place.descriptors == 0) require_retypable(r, source.place);
    Place place = source.place;
    place.shared_stride = 0;
    return r.define_as(r.in.result, {&type, source.leaves, place});
  }
  if (type.kind == Kind::cmat) {
    Value matrix = cmat_operand(r, 0, Class::any);
    r.require(matrix->type.with(type.ir.scalar) == type.ir && matrix->type.bits() == type.ir.bits(),
              "the types do not match");
    return r.define(r.b.cmat_bitcast(type.ir, matrix));
  }
  Value address = numeric_operand(r);
  const Leaves from = address != nullptr ? Leaves(&address, 1) : r.components(0, Class::any);
  const ir::Type to = type.is_physical_pointer() ? Scalar::i64 : type.ir;
  r.require(from[0]->type.bits() * from.size() == to.bits() * to.components() && to.bits() > 1 &&
                from[0]->type.bits() > 1 && !to.is_matrix(),
            "the sizes differ");
  if (from.size() == to.components() && !type.is_physical_pointer()) {
    return r.define_each([&](uint32_t i) { return r.b.bitcast(to.scalar, from[i]); });
  }
  Value value = r.b.reinterpret(r.b.vec(from), to);
  type.is_physical_pointer() ? r.define(physical_pointer(r, value)) : define_whole(r, value);
}

void convert_pointer(Reader& r) {
  const Type& type = r.result_type();
  if (r.in.opcode == spv::OpConvertUToPtr) {
    r.require(type.is_physical_pointer(), "the result type is not a physical pointer");
    return r.define(physical_pointer(r, r.b.u2u(Scalar::i64, r.scalar(0, Class::integer))));
  }
  Value address = numeric_operand(r);
  r.require(address != nullptr && ir::is_integer(type.ir.scalar),
            "it is not from a physical pointer to an integer");
  r.define(r.b.u2u(type.ir.scalar, address));
}

// The tests whose point is NaN or infinity.
void classify(Reader& r) {
  ir::Builder& b = r.b;
  const uint32_t opcode = r.in.opcode;
  const Leaves x = r.components(0, Class::floating, r.result_type().leaves);
  const Leaves y = opcode == spv::OpIsNan || opcode == spv::OpIsInf ? x : r.flat(1, *r.operand(0).type);
  b.mode = Mode::exact | Mode::keep_specials;
  r.define_each([&](uint32_t i) {
    if (opcode == spv::OpIsNan) return b.fneu(x[i], x[i]);
    if (opcode == spv::OpIsInf) return b.feq(b.fabs(x[i]), HUGE_VAL);
    Value less = b.flt(x[i], y[i]);
    Value differ = b.ior(less, b.flt(y[i], x[i]));
    return opcode == spv::OpFOrdNotEqual ? differ : b.inot(differ);
  });
}

void combine_components(Reader& r, Op op) {
  const Leaves vector = r.components(0, Class::boolean);
  Value value = vector[0];
  for (Value component : vector.subspan(1)) value = r.b.alu(op, {value, component});
  r.define(value);
}

// The result is a struct of the low and the high part.
void extended_arithmetic(Reader& r, Op low_op, FunctionRef<Value(Value x, Value y, Value low)> high) {
  const Leaves x = r.components(0, Class::integer);
  const Leaves y = r.flat(1, *r.operand(0).type);
  const Leaves parts = r.allocate(2 * x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    parts[i] = r.b.alu(low_op, {x[i], y[i]});
    parts[x.size() + i] = high(x[i], y[i], parts[i]);
  }
  r.define(parts);
}

Value one_if_less(ir::Builder& b, Value x, Value y) {
  return b.select(b.ult(x, y), b.constant(x->type.scalar, 1), 0);
}

Value packed_dot(ir::Builder& b, Value x, Value y, bool x_signed, bool y_signed) {
  return y_signed ? b.dot4_ss(x, y, 0) : x_signed ? b.dot4_su(x, y, 0) : b.dot4_uu(x, y, 0);
}

void integer_dot(Reader& r, bool x_signed, bool y_signed, bool saturates) {
  ir::Builder& b = r.b;
  const Type& type = r.result_type();
  r.require(type.kind == Kind::scalar && ir::is_integer(type.ir.scalar), "the result type is wrong");
  const Leaves x = r.components(0, Class::integer);
  const Leaves y = r.flat(1, *r.operand(0).type);
  const ir::Type source(x[0]->type.scalar, x.size());
  r.require(source.is_vector() || source == Scalar::i32, "a packed vector is a 32-bit integer");
  auto extend = [&](Value value, bool is_signed) {
    return b.alu(is_signed ? Op::i2i : Op::u2u, {value}, type.ir.scalar);
  };
  auto pack = [&](Leaves vector) { return b.reinterpret(b.vec(vector), Scalar::i32); };
  Value sum = b.constant(type.ir.scalar, 0);
  if (source == Scalar::i32 || source == ir::Type(Scalar::i8, 4)) {
    Value packed = pack(x);
    sum = extend(packed_dot(b, packed, pack(y), x_signed, y_signed), x_signed);
  } else {
    for (size_t i = 0; i < x.size(); ++i) {
      Value factor = extend(x[i], x_signed);
      sum = b.iadd(sum, b.imul(factor, extend(y[i], y_signed)));
    }
  }
  r.define(saturates ? b.alu(x_signed ? Op::iadd_sat : Op::uadd_sat, {sum, r.flat(2, type)[0]}) : sum);
}

void scale(Reader& r) {
  const Type& type = r.result_type();
  r.require(type.kind == Kind::vector || type.kind == Kind::matrix || type.kind == Kind::cmat,
            "the result type is wrong");
  const Leaves x = r.flat(0, type);
  Value factor = r.scalar(1, type.kind == Kind::cmat ? Class::any : Class::floating);
  r.require(factor->type == type.ir.scalar, "the types do not match");
  set_float_mode(r, type.ir.scalar);
  if (type.kind != Kind::cmat) return r.define_each([&](uint32_t i) { return r.b.fmul(x[i], factor); });
  r.define(r.b.cmat_scalar_op(x[0], factor, ir::is_float(type.ir.scalar) ? Op::fmul : Op::imul));
}

Value vector_operand(Reader& r, uint32_t index) {
  const Leaves vector = r.components(index, Class::floating);
  r.require(vector.size() > 1, "an operand is not a vector");
  set_float_mode(r, vector[0]->type.scalar);
  return r.b.vec(vector);
}

void multiply(Reader& r) {
  const bool row_first = r.in.opcode == spv::OpVectorTimesMatrix;
  Value x = row_first ? vector_operand(r, 0) : matrix_operand(r, 0);
  Value y = r.in.opcode == spv::OpMatrixTimesVector ? vector_operand(r, 1) : matrix_operand(r, 1);
  const ir::Type left = x->type, right = y->type;
  r.require(left.scalar == right.scalar && (row_first ? left.rows : left.columns) == right.rows,
            "the shapes do not multiply");
  const ir::Type product = row_first           ? ir::Type(left.scalar, right.columns)
                           : right.is_matrix() ? ir::Type::matrix(left.scalar, left.rows, right.columns)
                                               : ir::Type(left.scalar, left.rows);
  define_whole(r, r.b.matrix_multiply(product, x, y));
}

void outer_product(Reader& r) {
  Value x = vector_operand(r, 0);
  Value y = vector_operand(r, 1);
  r.require(x->type.scalar == y->type.scalar, "the types do not match");
  define_whole(r,
               r.b.matrix_outer_product(ir::Type::matrix(x->type.scalar, x->type.rows, y->type.rows), x, y));
}

void transpose(Reader& r) {
  Value x = matrix_operand(r, 0);
  define_whole(r, r.b.matrix_transpose(ir::Type::matrix(x->type.scalar, x->type.columns, x->type.rows), x));
}

void float_dot(Reader& r) {
  const Leaves x = r.components(0, Class::floating);
  set_float_mode(r, x[0]->type.scalar);
  r.define(dot(r.b, x, r.flat(1, *r.operand(0).type)));
}

}  // namespace

ir::Mode fast_math_mode(uint32_t flags) {
  constexpr uint32_t kIgnoresSpecials =
      uint32_t{spv::FPFastMathModeNotNaNMask} | spv::FPFastMathModeNotInfMask | spv::FPFastMathModeNSZMask;
  constexpr uint32_t kRearranges =
      uint32_t{spv::FPFastMathModeAllowRecipMask} | spv::FPFastMathModeAllowContractMask |
      spv::FPFastMathModeAllowReassocMask | spv::FPFastMathModeAllowTransformMask;
  if ((flags & spv::FPFastMathModeFastMask) != 0) return Mode::none;
  return ((~flags & kIgnoresSpecials) != 0 ? Mode::keep_specials : Mode::none) |
         ((~flags & kRearranges) != 0 ? Mode::exact : Mode::none);
}

void set_float_mode(Reader& r, Scalar type) {
  if (!ir::is_float(type)) return;
  const Decorations& decorations = r.module.decorations(r.in.result);
  const bool is_decorated = decorations.has(spv::DecorationFPFastMathMode);
  r.b.mode = r.b.mode | (decorations.has(spv::DecorationNoContraction) ? Mode::exact : Mode::none) |
             (is_decorated ? fast_math_mode(decorations.find(spv::DecorationFPFastMathMode).value_or(0))
                           : r.float_modes[static_cast<size_t>(type)]);
}

void define_componentwise(Reader& r, Op op, Class expected, uint32_t first, bool swaps, bool inverts) {
  const std::span<const ir::OperandInfo> declared = ir::info(op).operands;
  const Type& type = r.result_type();
  r.require(type.is_scalar_or_vector(), "the result type is wrong");
  Leaves operands[4];
  operands[0] = r.components(first, expected, type.leaves);
  set_float_mode(r, operands[0][0]->type.scalar);
  // Counts, offsets and exponents may have any width, and one may serve every component.
  auto is_count = [&](size_t index) { return declared[index].constraint == ir::Constraint::i32; };
  for (uint32_t i = 1; i < declared.size(); ++i) {
    operands[i] = r.components(first + i, is_count(i) ? Class::integer : expected);
    r.require(is_count(i) ? operands[i].size() == 1 || operands[i].size() == type.leaves
                          : operands[i].size() == type.leaves && operands[i][0]->type == operands[0][0]->type,
              "the operands' types do not match");
  }
  r.define_each([&](uint32_t component) {
    Value args[4];
    for (size_t i = 0; i < declared.size(); ++i) {
      args[i] = operands[i][component % operands[i].size()];
      if (is_count(i))
        args[i] = op == Op::fldexp ? exponent_word(r.b, args[i]) : r.b.u2u(Scalar::i32, args[i]);
    }
    if (swaps) std::swap(args[0], args[1]);
    Value value = r.b.alu(op, ValueSpan(args, declared.size()));
    if (ir::info(op).result == ir::Constraint::i32 && ir::is_integer(type.ir.scalar)) {
      value = r.b.i2i(type.ir.scalar, value);
    }
    return inverts ? r.b.inot(value) : value;
  });
}

Value dot(ir::Builder& b, ValueSpan x, ValueSpan y) {
  // Only the sum of bfloat16 products is rounded.
  const Scalar type = x[0]->type.scalar;
  const Scalar wide = type == Scalar::bf16 ? Scalar::f32 : type;
  Value sum = nullptr;
  for (size_t i = 0; i < x.size(); ++i) {
    Value left = b.f2f(wide, x[i]);
    Value right = b.f2f(wide, y[i]);
    sum = i == 0 ? b.fmul(left, right) : multiply_add(b, left, right, sum);
  }
  return b.f2f(type, sum);
}

Value multiply_add(ir::Builder& b, ir::Operand x, ir::Operand y, ir::Operand addend) {
  return any(b.mode & Mode::exact) ? b.fadd(b.fmul(x, y), addend) : b.ffma(x, y, addend);
}

Value matrix_operand(Reader& r, uint32_t index) {
  const Object matrix = r.operand(index);
  r.require(matrix.type->kind == Kind::matrix, "an operand is not a matrix");
  set_float_mode(r, matrix.type->ir.scalar);
  return r.b.matrix(matrix.type->ir, matrix.leaves);
}

void take_apart(ir::Builder& b, Value value, Leaves leaves) {
  const ir::Type type = value->type;
  if (leaves.size() == 1) {
    leaves[0] = value;
  } else if (type.is_matrix()) {
    for (unsigned i = 0; i < type.columns; ++i)
      take_apart(b, b.extract(value, i), leaves.subspan(i * type.rows, type.rows));
  } else {
    for (unsigned i = 0; i < type.rows; ++i) leaves[i] = b.extract(value, i);
  }
}

void define_whole(Reader& r, Value value) {
  const Leaves leaves = r.allocate(value->type.components());
  take_apart(r.b, value, leaves);
  r.define(leaves);
}

bool read_arithmetic(Reader& r) {
  ir::Builder& b = r.b;
  if (const std::optional<Componentwise> rule = componentwise(r.in.opcode)) {
    read_componentwise(r, *rule);
    return true;
  }
  switch (r.in.opcode) {
    case spv::OpConvertFToU: convert(r, Op::f2u, Class::floating, Class::integer); break;
    case spv::OpConvertFToS: convert(r, Op::f2i, Class::floating, Class::integer); break;
    case spv::OpConvertUToF: convert(r, Op::u2f, Class::integer, Class::floating); break;
    case spv::OpConvertSToF: convert(r, Op::i2f, Class::integer, Class::floating); break;
    case spv::OpUConvert: convert(r, Op::u2u, Class::integer, Class::integer); break;
    case spv::OpSConvert: convert(r, Op::i2i, Class::integer, Class::integer); break;
    case spv::OpFConvert: convert(r, narrowing_op(r), Class::floating, Class::floating); break;
    case spv::OpBitcast: bitcast(r); break;
    case spv::OpConvertUToPtr:
    case spv::OpConvertPtrToU: convert_pointer(r); break;
    case spv::OpIsNan:
    case spv::OpIsInf:
    case spv::OpFOrdNotEqual:
    case spv::OpFUnordEqual: classify(r); break;
    case spv::OpAny: combine_components(r, Op::ior); break;
    case spv::OpAll: combine_components(r, Op::iand); break;
    case spv::OpIAddCarry:
      extended_arithmetic(r, Op::iadd, [&](Value x, Value, Value sum) { return one_if_less(b, sum, x); });
      break;
    case spv::OpISubBorrow:
      extended_arithmetic(r, Op::isub, [&](Value x, Value y, Value) { return one_if_less(b, x, y); });
      break;
    case spv::OpUMulExtended:
      extended_arithmetic(r, Op::imul, [&](Value x, Value y, Value) { return b.umul_high(x, y); });
      break;
    case spv::OpSMulExtended:
      extended_arithmetic(r, Op::imul, [&](Value x, Value y, Value) { return b.imul_high(x, y); });
      break;
    case spv::OpSDot: integer_dot(r, true, true, false); break;
    case spv::OpUDot: integer_dot(r, false, false, false); break;
    case spv::OpSUDot: integer_dot(r, true, false, false); break;
    case spv::OpSDotAccSat: integer_dot(r, true, true, true); break;
    case spv::OpUDotAccSat: integer_dot(r, false, false, true); break;
    case spv::OpSUDotAccSat: integer_dot(r, true, false, true); break;
    case spv::OpDot: float_dot(r); break;
    case spv::OpVectorTimesScalar:
    case spv::OpMatrixTimesScalar: scale(r); break;
    case spv::OpVectorTimesMatrix:
    case spv::OpMatrixTimesVector:
    case spv::OpMatrixTimesMatrix: multiply(r); break;
    case spv::OpOuterProduct: outer_product(r); break;
    case spv::OpTranspose: transpose(r); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::spirv
