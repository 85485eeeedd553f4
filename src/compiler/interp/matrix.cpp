// Products, transposes, determinants and inverses of ordinary matrices.
#include "compiler/interp/machine.h"

namespace tessera::interp {
namespace {

using ir::Instr;
using ir::Op;

// One invocation's matrix.
struct Matrix {
  Scalar type;
  uint32_t rows, columns;
  std::vector<uint64_t> elements = std::vector<uint64_t>(size_t{rows} * columns);

  uint64_t& at(uint32_t row, uint32_t column) { return elements[column * rows + row]; }
  uint64_t at(uint32_t row, uint32_t column) const { return elements[column * rows + row]; }

  uint64_t apply(Op on_floats, Op on_integers, uint64_t a, uint64_t b) const {
    return combine(ir::is_float(type) ? on_floats : on_integers, type, a, b);
  }
  uint64_t add(uint64_t a, uint64_t b) const { return apply(Op::fadd, Op::iadd, a, b); }
  uint64_t subtract(uint64_t a, uint64_t b) const { return apply(Op::fsub, Op::isub, a, b); }
  uint64_t multiply(uint64_t a, uint64_t b) const { return apply(Op::fmul, Op::imul, a, b); }
};

Matrix generate(Scalar type, uint32_t rows, uint32_t columns,
                FunctionRef<uint64_t(uint32_t, uint32_t)> element) {
  Matrix result{type, rows, columns};
  for (uint32_t column = 0; column < columns; ++column) {
    for (uint32_t row = 0; row < rows; ++row) result.at(row, column) = element(row, column);
  }
  return result;
}

Matrix transpose(const Matrix& a) {
  return generate(a.type, a.columns, a.rows, [&](uint32_t i, uint32_t j) { return a.at(j, i); });
}

Matrix product(const Matrix& a, const Matrix& b) {
  return generate(a.type, a.rows, b.columns, [&](uint32_t row, uint32_t column) {
    uint64_t sum = a.multiply(a.at(row, 0), b.at(0, column));
    for (uint32_t k = 1; k < a.columns; ++k) sum = a.add(sum, a.multiply(a.at(row, k), b.at(k, column)));
    return sum;
  });
}

uint64_t determinant(const Matrix& a);

uint64_t cofactor(const Matrix& a, uint32_t row, uint32_t column) {
  const uint64_t minor = determinant(generate(a.type, a.rows - 1, a.columns - 1, [&](uint32_t i, uint32_t j) {
    return a.at(i + (i >= row), j + (j >= column));
  }));
  return (row + column) % 2 == 0 ? minor : a.subtract(0, minor);
}

uint64_t determinant(const Matrix& a) {
  if (a.rows == 1) return a.at(0, 0);
  uint64_t sum = 0;
  for (uint32_t row = 0; row < a.rows; ++row) sum = a.add(sum, a.multiply(a.at(row, 0), cofactor(a, row, 0)));
  return sum;
}

Matrix inverse(const Matrix& a) {
  const uint64_t divisor = determinant(a);
  return generate(a.type, a.rows, a.columns, [&](uint32_t i, uint32_t j) {
    return a.apply(Op::fdiv, Op::idiv, cofactor(a, j, i), divisor);
  });
}

}  // namespace

bool run_matrix_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  for (uint32_t lane : lanes) {
    auto operand = [&](unsigned index) {
      const ir::Type type = instr->arg(index)->type;
      const uint64_t* first = &m[instr->arg(index)](lane);
      return Matrix{type.scalar, type.rows, type.columns, {first, first + type.components()}};
    };
    std::vector<uint64_t> result;
    switch (instr->op) {
      case Op::matrix_multiply:
        result = product(instr->arg(0)->type.is_matrix() ? operand(0) : transpose(operand(0)), operand(1))
                     .elements;
        break;
      case Op::matrix_outer_product: result = product(operand(0), transpose(operand(1))).elements; break;
      case Op::matrix_transpose: result = transpose(operand(0)).elements; break;
      case Op::matrix_determinant: result = {determinant(operand(0))}; break;
      case Op::matrix_inverse: result = inverse(operand(0)).elements; break;
      default: return false;
    }
    std::ranges::copy(result, &m[instr](lane));
  }
  return true;
}

}  // namespace tessera::interp
