// Legalises ordinary matrices: each becomes a `matrix` of its column vectors, which its users look through.
#include <bit>

#include "compiler/ir/walk.h"
#include "compiler/lower/operations.h"
#include "compiler/opt/passes.h"

namespace tessera::lower {
namespace {

using namespace ir;

// Anything but a matrix stands for each column.
Value column(Builder& b, Value value, unsigned index) {
  if (!value->type.is_matrix()) return value;
  return value->op == Op::matrix ? value->arg(index) : b.extract(value, index);
}

Value element(Builder& b, Value matrix, unsigned row, unsigned index) {
  return b.extract(column(b, matrix, index), row);
}

Values generate(unsigned count, FunctionRef<Value(unsigned)> part) {
  Values parts(count);
  for (unsigned i = 0; i < count; ++i) parts[i] = part(i);
  return parts;
}

Value from_columns(Builder& b, Type type, FunctionRef<Value(unsigned)> part) {
  return b.matrix(type, generate(type.columns, part));
}

Value from_elements(Builder& b, Type type, FunctionRef<Value(unsigned row, unsigned column)> part) {
  return from_columns(b, type, [&](unsigned j) {
    return b.vec(generate(type.rows, [&](unsigned i) { return part(i, j); }));
  });
}

// Booleans add with `or` and multiply with `and`.
Value apply(Builder& b, Op on_floats, Op on_integers, Op on_booleans, Value x, Value y) {
  const Scalar type = x->type.scalar;
  return b.alu(is_float(type) ? on_floats : is_integer(type) ? on_integers : on_booleans, {x, y});
}
Value add(Builder& b, Value x, Value y) { return apply(b, Op::fadd, Op::iadd, Op::ior, x, y); }
Value subtract(Builder& b, Value x, Value y) { return apply(b, Op::fsub, Op::isub, Op::ixor, x, y); }
Value multiply(Builder& b, Value x, Value y) { return apply(b, Op::fmul, Op::imul, Op::iand, x, y); }

Value sum_of_products(Builder& b, unsigned count, FunctionRef<Value(unsigned)> left,
                      FunctionRef<Value(unsigned)> right) {
  Value sum = nullptr;
  for (unsigned k = 0; k < count; ++k) {
    Value factor = left(k);
    Value product = multiply(b, factor, right(k));
    sum = k == 0 ? product : add(b, sum, product);
  }
  return sum;
}

Value matrix_times_vector(Builder& b, Value matrix, Value vector) {
  return sum_of_products(
      b, matrix->type.columns, [&](unsigned k) { return column(b, matrix, k); },
      [&](unsigned k) { return b.extract(vector, k); });
}

Value product(Builder& b, Type type, Value left, Value right) {
  if (!right->type.is_matrix()) return matrix_times_vector(b, left, right);
  if (left->type.is_matrix()) {
    return from_columns(b, type,
                        [&](unsigned j) { return matrix_times_vector(b, left, column(b, right, j)); });
  }
  return b.vec(generate(type.rows, [&](unsigned j) {
    return sum_of_products(
        b, left->type.rows, [&](unsigned k) { return b.extract(left, k); },
        [&](unsigned k) { return element(b, right, k, j); });
  }));
}

// Laplace expansion over the rows and columns in two masks. Equal minors merge later.
Value minor_of(Builder& b, Value matrix, unsigned rows, unsigned columns) {
  const unsigned first = std::countr_zero(columns);
  if (std::has_single_bit(rows)) return element(b, matrix, std::countr_zero(rows), first);
  Value sum = nullptr;
  bool is_negative = false;
  for (unsigned left = rows; left != 0; left &= left - 1, is_negative = !is_negative) {
    const unsigned row = std::countr_zero(left);
    Value rest = minor_of(b, matrix, rows & ~(1U << row), columns & (columns - 1));
    Value term = multiply(b, element(b, matrix, row, first), rest);
    sum = sum == nullptr ? term : is_negative ? subtract(b, sum, term) : add(b, sum, term);
  }
  return sum;
}

Value determinant(Builder& b, Value matrix) {
  const unsigned all = (1U << matrix->type.rows) - 1;
  return minor_of(b, matrix, all, all);
}

Value inverse(Builder& b, Value matrix) {
  const Type type = matrix->type;
  const unsigned all = (1U << type.rows) - 1;
  Value divisor = determinant(b, matrix);
  Value reciprocal = is_float(type.scalar) && !any(b.mode & Mode::exact) ? b.frcp(divisor) : nullptr;
  return from_elements(b, type, [&](unsigned i, unsigned j) {
    Value cofactor = minor_of(b, matrix, all & ~(1U << j), all & ~(1U << i));
    if ((i + j) % 2 != 0) cofactor = subtract(b, b.constant(type.scalar, 0), cofactor);
    return reciprocal ? b.fmul(cofactor, reciprocal)
                      : apply(b, Op::fdiv, Op::idiv, Op::iand, cofactor, divisor);
  });
}

Value transpose(Builder& b, Value matrix) {
  const Type type = Type::matrix(matrix->type.scalar, matrix->type.columns, matrix->type.rows);
  return from_elements(b, type, [&](unsigned i, unsigned j) { return element(b, matrix, j, i); });
}

Value componentwise(Builder& b, const Instr* instr) {
  b.mode = instr->mode;
  return from_columns(b, instr->type, [&](unsigned j) {
    const Values args = generate(instr->arg_count(), [&](unsigned i) { return column(b, instr->arg(i), j); });
    return b.alu(instr->op, args, instr->type.scalar);
  });
}

// A line is a column or a row, whichever is contiguous.
struct Line {
  Address address;
  uint32_t align;
};

Line line_of(Builder& b, const Instr* access, Scalar element_type, unsigned index) {
  Value step = b.imul(access->arg(Role::stride), index);
  const uint64_t multiple = (step->is_constant() ? step->bits() : byte_size(element_type)) | access->align();
  return {b.advance(access->address(), step), 1U << std::countr_zero(multiple)};
}

Value load_matrix(Builder& b, const Instr* instr) {
  const Type type = instr->type;
  const bool by_rows = instr->layout() == Major::row;
  const Type stored = by_rows ? Type::matrix(type.scalar, type.columns, type.rows) : type;
  Value lines = from_columns(b, stored, [&](unsigned j) {
    const Line line = line_of(b, instr, type.scalar, j);
    return b.load({type.scalar, stored.rows}, line.address, instr->space(), line.align, instr->access());
  });
  return by_rows ? transpose(b, lines) : lines;
}

Value store_matrix(Builder& b, const Instr* instr) {
  Value matrix = instr->arg(Role::value);
  Value lines = instr->layout() == Major::row ? transpose(b, matrix) : matrix;
  for (unsigned j = 0; j < lines->type.columns; ++j) {
    const Line line = line_of(b, instr, lines->type.scalar, j);
    b.store(line.address, column(b, lines, j), instr->space(), line.align, instr->access());
  }
  return b.undef();
}

Value legalize(Builder& b, Instr* instr) {
  const Type type = instr->type;
  if (instr->is(Trait::alu)) return type.is_matrix() ? componentwise(b, instr) : nullptr;
  switch (instr->op) {
    case Op::matrix:
      if (instr->arg(0)->type.is_vector()) return nullptr;
      return from_elements(b, type, [&](unsigned i, unsigned j) {
        return instr->arg((j * type.rows + i) % instr->arg_count());
      });
    case Op::extract:
      return instr->arg(0)->type.is_matrix() ? column(b, instr->arg(0), instr->index()) : nullptr;
    case Op::matrix_multiply: return product(b, type, instr->arg(0), instr->arg(1));
    case Op::matrix_outer_product:
      return from_columns(
          b, type, [&](unsigned j) { return multiply(b, instr->arg(0), b.extract(instr->arg(1), j)); });
    case Op::matrix_transpose: return transpose(b, instr->arg(0));
    case Op::matrix_determinant: return determinant(b, instr->arg(0));
    case Op::matrix_inverse: return inverse(b, instr->arg(0));
    case Op::matrix_load: return load_matrix(b, instr);
    case Op::matrix_store: return store_matrix(b, instr);
    default: return nullptr;
  }
}

bool has_matrix(const Instr* instr) {
  for (unsigned i = 0; i < instr->arg_count(); ++i) {
    if (instr->arg(i)->type.is_matrix()) return true;
  }
  return instr->type.is_matrix();
}

}  // namespace

bool legalize_matrices(Shader& shader) {
  if (!any_of(shader.body(), &has_matrix)) return false;
  opt::split_carried_matrices(shader);
  rewrite(shader, &legalize);
  for_each(shader.body(), [](Instr* instr) {
    if (instr->op == Op::matrix) instr->remove();
  });
  return true;
}

}  // namespace tessera::lower
