// Which invocation holds which element of a cooperative matrix.
//
// A layout reads an invocation's index and an element's index as mixed-radix numbers, and gives each digit a
// step along the rows or the columns. With digits of two values that is a linear map on bits; larger digits
// admit sizes that are no power of two.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/ir/builder.h"

namespace tessera::cmat {

// At most one step is not zero. Where both are, the digit's values hold copies.
struct Digit {
  uint32_t count = 1;
  uint32_t row_step = 0;
  uint32_t column_step = 0;

  bool operator==(const Digit&) const = default;
};
// The least significant first.
using Digits = std::vector<Digit>;

struct Position {
  uint32_t row = 0;
  uint32_t column = 0;
};

// A position that is known at run time.
struct Coordinates {
  ir::Value row = nullptr;
  ir::Value column = nullptr;
};

uint32_t count(const Digits& digits);
Position position(const Digits& digits, uint32_t index);
Coordinates position(ir::Builder& b, const Digits& digits, ir::Value index);
// The first index whose digits agree with a position.
uint32_t index_at(const Digits& digits, Position at);
ir::Value index_at(ir::Builder& b, const Digits& digits, Coordinates at);
// Whether no lower index has the same position.
ir::Value is_first_copy(ir::Builder& b, const Digits& digits, ir::Value index);
// Appends a digit, keeping the list canonical so that equal maps compare equal.
void append(Digits& digits, Digit digit);

// An element's position is the sum of its invocation's and its index's.
struct Layout {
  Digits invocation;
  Digits element;

  // Elements for each invocation.
  uint32_t length() const { return count(element); }
  uint32_t rows() const;
  uint32_t columns() const;
  Position position(uint32_t invocation_index, uint32_t element_index) const;
  Coordinates position(ir::Builder& b, ir::Value invocation_index, ir::Value element_index) const;

  Layout transposed() const;
  // The layout of one column: who holds which rows, with copies where this has other columns.
  Layout first_column() const;
  Layout first_row() const { return transposed().first_column().transposed(); }
  // Gives each invocation more elements, columns first, until the layout has this size.
  Layout repeated_to(uint32_t rows, uint32_t columns) const;

  bool operator==(const Layout&) const = default;
};

// The layout of a type that so many invocations share.
using LayoutRule = std::function<Layout(ir::Type type, uint32_t invocations)>;

// Neighbouring invocations hold neighbouring columns. It depends on neither the use nor the element type.
Layout linear_layout(ir::Type type, uint32_t invocations);

// The index of an invocation among those that share a matrix.
ir::Value invocation_in(ir::Builder& b, ir::Scope scope);

}  // namespace tessera::cmat
