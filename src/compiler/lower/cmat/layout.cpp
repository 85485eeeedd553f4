#include "compiler/lower/cmat/layout.h"

#include <numeric>
#include <utility>

namespace tessera::cmat {
namespace {

using ir::Value;

bool holds_copies(const Digit& digit) { return digit.row_step == 0 && digit.column_step == 0; }

// Calls visit(digit, its value) for each digit of an index.
template <class Visit>
void for_each_digit(ir::Builder& b, const Digits& digits, Value index, const Visit& visit) {
  uint32_t weight = 1;
  for (const Digit& digit : digits) {
    visit(digit, b.umod(b.udiv(index, weight), digit.count));
    weight *= digit.count;
  }
}

// No sum or product here leaves the matrix.
Value add_scaled(ir::Builder& b, Value sum, Value value, uint32_t scale) {
  if (scale == 0) return sum;
  const ir::Mode outer = std::exchange(b.mode, ir::Mode::no_wrap);
  sum = b.iadd(sum, b.imul(value, scale));
  b.mode = outer;
  return sum;
}

}  // namespace

uint32_t count(const Digits& digits) {
  uint32_t product = 1;
  for (const Digit& digit : digits) product *= digit.count;
  return product;
}

Position position(const Digits& digits, uint32_t index) {
  Position at;
  for (const Digit& digit : digits) {
    at.row += index % digit.count * digit.row_step;
    at.column += index % digit.count * digit.column_step;
    index /= digit.count;
  }
  return at;
}

Coordinates position(ir::Builder& b, const Digits& digits, Value index) {
  Coordinates at{b.i32(0), b.i32(0)};
  for_each_digit(b, digits, index, [&](const Digit& digit, Value value) {
    at.row = add_scaled(b, at.row, value, digit.row_step);
    at.column = add_scaled(b, at.column, value, digit.column_step);
  });
  return at;
}

uint32_t index_at(const Digits& digits, Position at) {
  uint32_t index = 0, weight = 1;
  for (const Digit& digit : digits) {
    if (digit.row_step != 0) index += at.row / digit.row_step % digit.count * weight;
    if (digit.column_step != 0) index += at.column / digit.column_step % digit.count * weight;
    weight *= digit.count;
  }
  return index;
}

Value index_at(ir::Builder& b, const Digits& digits, Coordinates at) {
  Value index = b.i32(0);
  uint32_t weight = 1;
  for (const Digit& digit : digits) {
    if (!holds_copies(digit)) {
      Value steps =
          digit.row_step != 0 ? b.udiv(at.row, digit.row_step) : b.udiv(at.column, digit.column_step);
      index = add_scaled(b, index, b.umod(steps, digit.count), weight);
    }
    weight *= digit.count;
  }
  return index;
}

Value is_first_copy(ir::Builder& b, const Digits& digits, Value index) {
  Value first = b.boolean(true);
  for_each_digit(b, digits, index, [&](const Digit& digit, Value value) {
    if (holds_copies(digit)) first = b.iand(first, b.ieq(value, 0));
  });
  return first;
}

void append(Digits& digits, Digit digit) {
  if (digit.count == 1) return;
  if (!digits.empty()) {
    Digit& last = digits.back();
    if (digit.row_step == last.row_step * last.count && digit.column_step == last.column_step * last.count) {
      last.count *= digit.count;
      return;
    }
  }
  digits.push_back(digit);
}

uint32_t Layout::rows() const { return position(count(invocation) - 1, length() - 1).row + 1; }
uint32_t Layout::columns() const { return position(count(invocation) - 1, length() - 1).column + 1; }

Position Layout::position(uint32_t invocation_index, uint32_t element_index) const {
  const Position first = cmat::position(invocation, invocation_index);
  const Position step = cmat::position(element, element_index);
  return {first.row + step.row, first.column + step.column};
}

Coordinates Layout::position(ir::Builder& b, Value invocation_index, Value element_index) const {
  const Coordinates first = cmat::position(b, invocation, invocation_index);
  const Coordinates step = cmat::position(b, element, element_index);
  return {add_scaled(b, first.row, step.row, 1), add_scaled(b, first.column, step.column, 1)};
}

Layout Layout::transposed() const {
  Layout result = *this;
  for (Digits* digits : {&result.invocation, &result.element}) {
    for (Digit& digit : *digits) std::swap(digit.row_step, digit.column_step);
  }
  return result;
}

Layout Layout::first_column() const {
  Layout result;
  for (const Digit& digit : invocation) append(result.invocation, {digit.count, digit.row_step, 0});
  for (const Digit& digit : element) {
    if (digit.row_step != 0) append(result.element, digit);
  }
  return result;
}

Layout Layout::repeated_to(uint32_t total_rows, uint32_t total_columns) const {
  assert(total_rows % rows() == 0 && total_columns % columns() == 0);
  Layout result = *this;
  append(result.element, {total_columns / columns(), 0, columns()});
  append(result.element, {total_rows / rows(), rows(), 0});
  return result;
}

Layout linear_layout(ir::Type type, uint32_t invocations) {
  const uint32_t across = std::gcd(uint32_t{type.columns}, invocations);
  const uint32_t down = std::gcd(uint32_t{type.rows}, invocations / across);
  Layout layout;
  append(layout.invocation, {across, 0, 1});
  append(layout.invocation, {down, 1, 0});
  append(layout.invocation, {invocations / across / down, 0, 0});
  return layout.repeated_to(type.rows, type.columns);
}

Value invocation_in(ir::Builder& b, ir::Scope scope) {
  return scope == ir::Scope::workgroup ? b.local_invocation_index() : b.subgroup_invocation();
}

}  // namespace tessera::cmat
