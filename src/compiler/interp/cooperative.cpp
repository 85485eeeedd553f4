// Cooperative matrices that are not lowered. Each invocation holds the elements that the layout gives it.
#include "compiler/interp/machine.h"
#include "compiler/ir/arithmetic.h"
#include "compiler/ir/evaluate.h"

namespace tessera::interp {
namespace {

using cmat::Position;
using ir::Instr;
using ir::Op;
using ir::Role;

// A whole matrix, row by row.
struct Whole {
  uint32_t rows, columns;
  std::vector<uint64_t> elements = std::vector<uint64_t>(size_t{rows} * columns);

  uint64_t& operator[](Position at) { return elements[at.row * columns + at.column]; }
};

using Visit = FunctionRef<void(uint32_t lane, Position at, uint64_t& element)>;

void for_each_element(Machine& m, const Instr* matrix, LaneSpan lanes, Visit visit) {
  const View view = m[matrix];
  const cmat::Layout& layout = m.layout(matrix);
  // Of several copies the first invocation's counts, so it comes last.
  for (size_t i = lanes.size(); i-- > 0;) {
    for (uint32_t e = 0; e < view.count; ++e)
      visit(lanes[i], layout.position(lanes[i], e), view(lanes[i], e));
  }
}

Whole gather(Machine& m, const Instr* matrix, LaneSpan group) {
  Whole whole{matrix->type.rows, matrix->type.columns};
  for_each_element(m, matrix, group, [&](uint32_t, Position at, uint64_t& element) { whole[at] = element; });
  return whole;
}

void scatter(Machine& m, const Instr* matrix, LaneSpan group, FunctionRef<uint64_t(Position)> value) {
  for_each_element(m, matrix, group, [&](uint32_t, Position at, uint64_t& element) { element = value(at); });
}

void set_elements(Machine& m, const Instr* instr, LaneSpan lanes,
                  FunctionRef<uint64_t(uint32_t, uint32_t)> value) {
  const View result = m[instr];
  for (uint32_t lane : lanes) {
    for (uint32_t e = 0; e < result.count; ++e) result(lane, e) = value(lane, e);
  }
}

void transfer(Machine& m, const Instr* instr, const Instr* matrix, LaneSpan lanes) {
  const unsigned size = ir::byte_size(matrix->type.scalar);
  const View strides = m(instr, Role::stride);
  for_each_element(m, matrix, lanes, [&](uint32_t lane, Position at, uint64_t& element) {
    if (instr->layout() == ir::Major::column) std::swap(at.row, at.column);
    std::byte* bytes = m.access(instr, lane, at.row * strides(lane) + at.column * size, size);
    if (matrix == instr) {
      element = read_bits(bytes, size);
    } else {
      write_bits(bytes, size, element);
    }
  });
}

// Ops that move elements, and conversions, whose two types may have different layouts.
void convert(Machine& m, const Instr* instr, LaneSpan lanes) {
  const Instr* source = instr->arg(0);
  auto apply = [&](uint64_t element) {
    if (instr->op != Op::cmat_unary_op) return element;
    return ir::evaluate(instr->alu_op(), instr->type.scalar, source->type.scalar, &element);
  };
  if (instr->op != Op::cmat_transpose && instr->op != Op::cmat_part && m.layout(instr) == m.layout(source)) {
    const View from = m[source];
    return set_elements(m, instr, lanes, [&](uint32_t lane, uint32_t e) { return apply(from(lane, e)); });
  }
  m.for_each_group(instr->type.scope, lanes, [&](LaneSpan group) {
    Whole whole = gather(m, source, group);
    scatter(m, instr, group, [&](Position at) {
      if (instr->op == Op::cmat_part) at = {at.row + instr->first_row(), at.column + instr->first_column()};
      return apply(whole[instr->op == Op::cmat_transpose ? Position{at.column, at.row} : at]);
    });
  });
}

// A double holds every product and sum of 8-bit integers exactly.
std::vector<double> numbers(Machine& m, const Instr* instr, unsigned index, ir::Signed sign, LaneSpan group) {
  const Scalar type = instr->arg(index)->type.scalar;
  const bool is_signed = any(instr->signed_mask() & sign);
  std::vector<double> values;
  for (uint64_t bits : gather(m, instr->arg(index), group).elements) {
    values.push_back(ir::is_float(type) ? ir::float_value(type, bits)
                     : is_signed        ? static_cast<double>(sign_extend(bits, ir::bit_size(type)))
                                        : static_cast<double>(bits));
  }
  return values;
}

void multiply(Machine& m, const Instr* instr, LaneSpan group) {
  const std::vector<double> a = numbers(m, instr, 0, ir::Signed::a, group);
  const std::vector<double> b = numbers(m, instr, 1, ir::Signed::b, group);
  const std::vector<double> c = numbers(m, instr, 2, ir::Signed::c, group);
  const size_t depth = instr->arg(0)->type.columns, columns = instr->type.columns;
  const unsigned bits = instr->type.bits();
  scatter(m, instr, group, [&](Position at) {
    double sum = c[at.row * columns + at.column];
    const double* row = &a[at.row * depth];
    const double* column = &b[at.column];
    for (size_t k = 0; k < depth; ++k) sum += row[k] * column[k * columns];
    if (ir::is_float(instr->type.scalar)) return ir::float_bits(instr->type.scalar, sum);
    auto total = static_cast<ir::SignedWide>(sum);
    if (instr->saturate()) {
      total = any(instr->signed_mask() & ir::Signed::result)
                  ? ir::saturate_signed(total, bits)
                  : std::clamp<ir::SignedWide>(total, 0, low_mask(bits));
    }
    return static_cast<uint64_t>(total) & low_mask(bits);
  });
}

void reduce(Machine& m, const Instr* instr, LaneSpan group) {
  Whole source = gather(m, instr->arg(0), group);
  const bool pairs = any(instr->reduction() & ir::Reduction::two_by_two);
  const uint32_t height = pairs ? 2 : any(instr->reduction() & ir::Reduction::column) ? source.rows : 1;
  const uint32_t width = pairs ? 2 : any(instr->reduction() & ir::Reduction::row) ? source.columns : 1;
  Whole totals{source.rows / height, source.columns / width};
  const uint32_t lane = group[0];
  for (uint32_t row = 0; row < source.rows; ++row) {
    for (uint32_t column = 0; column < source.columns; ++column) {
      uint64_t& total = totals[{row / height, column / width}];
      m[instr->param(0)](lane) = total;
      m[instr->param(1)](lane) = total = source[{row, column}];
      if (row % height != 0 || column % width != 0) total = m.call_back(instr, group.first(1))(lane);
    }
  }
  scatter(m, instr, group, [&](Position at) {
    return totals[{at.row % totals.rows, at.column % totals.columns}];
  });
}

void map(Machine& m, const Instr* instr, LaneSpan lanes) {
  const View result = m[instr];
  for (uint32_t e = 0; e < result.count; ++e) {
    for (uint32_t lane : lanes) {
      const Position at = m.layout(instr).position(lane, e);
      m[instr->param(0)](lane) = at.row;
      m[instr->param(1)](lane) = at.column;
      for (unsigned i = 0; i < instr->arg_count(); ++i)
        m[instr->param(2 + i)](lane) = m[instr->arg(i)](lane, e);
    }
    const View yielded = m.call_back(instr, lanes);
    for (uint32_t lane : lanes) result(lane, e) = yielded(lane);
  }
}

}  // namespace

bool run_cooperative_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  if (!instr->is(ir::Trait::cooperative)) return false;
  const View first = m[instr->arg(0)];
  auto set = [&](FunctionRef<uint64_t(uint32_t lane, uint32_t e)> value) {
    set_elements(m, instr, lanes, value);
  };
  auto in_each_group = [&](auto op) {
    m.for_each_group(instr->type.scope, lanes, [&](LaneSpan group) { op(m, instr, group); });
  };
  switch (instr->op) {
    case Op::cmat_construct: set([&](uint32_t lane, uint32_t) { return first(lane); }); break;
    case Op::cmat_length: set([&](uint32_t, uint32_t) { return first.count; }); break;
    case Op::cmat_extract:
      set([&](uint32_t lane, uint32_t) {
        const uint64_t index = m(instr, Role::index)(lane);
        return index < first.count ? first(lane, index) : 0;
      });
      break;
    case Op::cmat_insert:
      set([&](uint32_t lane, uint32_t e) {
        return e == m(instr, Role::index)(lane) ? m(instr, Role::value)(lane) : first(lane, e);
      });
      break;
    case Op::cmat_binary_op:
    case Op::cmat_scalar_op:
      set([&, second = m[instr->arg(1)]](uint32_t lane, uint32_t e) {
        return combine(instr->alu_op(), instr->type.scalar, first(lane, e), second(lane, e % second.count));
      });
      break;
    case Op::cmat_copy:
    case Op::cmat_unary_op:
    case Op::cmat_bitcast:
    case Op::cmat_change_use:
    case Op::cmat_part:
    case Op::cmat_transpose: convert(m, instr, lanes); break;
    case Op::cmat_load: transfer(m, instr, instr, lanes); break;
    case Op::cmat_store: transfer(m, instr, instr->arg(Role::matrix), lanes); break;
    case Op::cmat_muladd: in_each_group(multiply); break;
    case Op::cmat_reduce: in_each_group(reduce); break;
    case Op::cmat_map: map(m, instr, lanes); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::interp
