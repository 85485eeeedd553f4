// The ops on slices that move elements between invocations: changes of layout, reductions and multiplies.
#include <algorithm>
#include <bit>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/slices.h"

namespace tessera::cmat {

using ir::Instr;
using ir::Value;
using ir::Values;

namespace {

Position operator+(Position a, Position b) { return {a.row + b.row, a.column + b.column}; }

Coordinates shifted(ir::Builder& b, Coordinates at, Position step) {
  return {b.iadd(at.row, step.row), b.iadd(at.column, step.column)};
}

// With a new least significant digit of the element index.
Layout with_leading_digit(const Layout& layout, Digit digit) {
  Layout result{layout.invocation, {}};
  append(result.element, digit);
  for (const Digit& other : layout.element) append(result.element, other);
  return result;
}

// A reduction's combining function.
class Combiner {
 public:
  Combiner(ir::Builder& b, const Instr* reduction) : b_(b), cloner_(b), reduction_(reduction) {}

  // The total may be null, for nothing so far.
  void add(Value& total, Value value) {
    total = total ? cloner_.inline_region(reduction_, {total, value})[0] : value;
  }

  // Combines each `count` neighbouring elements into one.
  Values fold(const Slice& slice, uint32_t count) {
    Values totals(slice.length / count);
    for (uint32_t i = 0; i < slice.length; ++i) add(totals[i / count], element(b_, slice, i));
    return totals;
  }

 private:
  ir::Builder& b_;
  ir::Cloner cloner_;
  const Instr* reduction_;
};

}  // namespace

Slice Slicer::rearrange(const Spread& source, const Layout& to, ir::Scope scope, Position origin) {
  const bool is_whole = origin.row == 0 && origin.column == 0;
  if (is_whole && source.layout == to) return source.slice;
  if (is_whole && source.layout.invocation == to.invocation) {
    Values values;
    for (uint32_t e = 0; e < to.length(); ++e) {
      values.push_back(element(b, source.slice, index_at(source.layout.element, position(to.element, e))));
    }
    return pack(b, values);
  }
  const bool is_one_subgroup = b.shader.invocations(scope) <= b.shader.subgroup_size;
  return is_one_subgroup ? shuffle_to(source, to, origin) : exchange_to(source, to, origin);
}

// Lanes may want different elements of their sources, so each candidate is shuffled and the right one picked.
Slice Slicer::shuffle_to(const Spread& source, const Layout& to, Position origin) {
  const Coordinates first = position(b, to.invocation, b.subgroup_invocation());
  Values values(to.length());
  std::vector<uint32_t> candidates;
  for (uint32_t e = 0; e < to.length(); ++e) {
    const Position step = position(to.element, e) + origin;
    const Coordinates at = shifted(b, first, step);
    Value owner = index_at(b, source.layout.invocation, at);
    candidates.clear();
    for (uint32_t lane = 0; lane < count(to.invocation); ++lane) {
      const uint32_t index = index_at(source.layout.element, position(to.invocation, lane) + step);
      if (std::ranges::find(candidates, index) != candidates.end()) continue;
      candidates.push_back(index);
      Slice received{source.slice.type,
                     source.slice.packing(),
                     {b.shuffle(source.slice.words[index / source.slice.packing()], owner)}};
      Value value = element(b, received, index % received.length);
      values[e] = values[e] ? b.select(b.ieq(index_at(b, source.layout.element, at), index), value, values[e])
                            : value;
    }
  }
  return pack(b, values);
}

// Through shared memory, in bands of as many rows as fit.
Slice Slicer::exchange_to(const Spread& source, const Layout& to, Position origin) {
  const Scalar type = source.slice.type;
  const uint32_t size = ir::byte_size(type), rows = source.layout.rows();
  const uint32_t pitch =
      (source.layout.columns() * size + 3) / 4 * 4 | 4;  // odd in words, against bank conflicts
  const uint32_t band = rows * pitch <= kExchangeBytes ? rows : std::bit_floor(kExchangeBytes / pitch);
  const ir::Address memory = scratch(ir::Space::shared, band * pitch);
  Value invocation = b.local_invocation_index();

  // Calls visit(element, address) for the elements that some invocation has in the band.
  auto for_each_in_band = [&](const Layout& layout, Position start, uint32_t top, auto visit) {
    const Coordinates first = position(b, layout.invocation, invocation);
    const uint32_t reach = position(layout.invocation, count(layout.invocation) - 1).row;
    Value first_offset = b.iadd(b.imul(first.row, pitch), b.imul(first.column, size));
    for (uint32_t e = 0; e < layout.length(); ++e) {
      const Position at = position(layout.element, e) + start;
      if (at.row + reach < top || at.row >= top + band) continue;
      ir::Address address =
          b.advance(memory, b.iadd(first_offset, (at.row - top) * pitch + at.column * size));
      if (at.row < top || at.row + reach >= top + band)
        address.enable = b.ult(b.iadd(first.row, at.row - top), band);
      visit(e, address);
    }
  };
  Values values(to.length());
  for (uint32_t top = origin.row / band * band; top < origin.row + to.rows(); top += band) {
    b.barrier(ir::Scope::workgroup, ir::Orders::shared);
    for_each_in_band(source.layout, {}, top, [&](uint32_t e, ir::Address address) {
      address.enable = both(b, address.enable, is_first_copy(b, source.layout.invocation, invocation));
      b.store(address, element(b, source.slice, e), ir::Space::shared, size);
    });
    b.barrier(ir::Scope::workgroup, ir::Orders::shared);
    for_each_in_band(to, origin, top, [&](uint32_t e, const ir::Address& address) {
      Value value = b.load(type, address, ir::Space::shared, size);
      values[e] = values[e] ? b.select(address.enable, value, values[e]) : value;
    });
  }
  return pack(b, values);
}

// Within each invocation, then across each subgroup by shuffles, then across subgroups.
Slice Slicer::reduce(Instr* instr) {
  const bool along_rows = any(instr->reduction() & ir::Reduction::row);
  const bool along_columns = any(instr->reduction() & ir::Reduction::column);
  auto collapsed = [&](Layout layout) {
    if (along_rows) layout = layout.first_column();
    return along_columns ? layout.first_row() : layout;
  };
  Combiner combiner(b, instr);
  const Spread source = spread(instr->arg(0));
  Layout partial{{}, collapsed(source.layout).element};
  Values totals(partial.length());
  for (uint32_t e = 0; e < source.slice.length; ++e) {
    combiner.add(totals[index_at(partial.element, position(source.layout.element, e))],
                 element(b, source.slice, e));
  }

  // The subgroups' shares of one total stand side by side, along the axis that the reduction has freed.
  uint32_t shares = 1;
  auto across_shares = [&](uint32_t count, uint32_t step) {
    return along_rows ? Digit{count, 0, step} : Digit{count, step, 0};
  };
  for (uint32_t bit = 1; bit < count(source.layout.invocation); bit *= 2) {
    const Position step = position(source.layout.invocation, bit);
    if (!(along_rows && step.column != 0) && !(along_columns && step.row != 0)) {
      append(partial.invocation, {2, step.row, step.column});
    } else if (bit < b.shader.subgroup_size) {
      for (Value& total : totals) combiner.add(total, b.shuffle_xor(total, bit));
      append(partial.invocation, {2, 0, 0});
    } else {
      append(partial.invocation, across_shares(2, shares));
      shares *= 2;
    }
  }

  const Layout& result = layout(instr->type);
  const Layout wanted = collapsed(result);
  const Layout gathered = with_leading_digit(wanted, across_shares(shares, 1));
  totals = combiner.fold(rearrange({pack(b, totals), partial}, gathered, instr->type.scope), shares);
  Values values;
  for (uint32_t e = 0; e < result.length(); ++e)
    values.push_back(totals[index_at(wanted.element, position(result.element, e))]);
  return pack(b, values);
}

Slice Slicer::reduce_squares(Instr* instr) {
  Layout corners = layout(instr->type);
  for (Digits* digits : {&corners.invocation, &corners.element}) {
    for (Digit& digit : *digits) digit = {digit.count, 2 * digit.row_step, 2 * digit.column_step};
  }
  const Layout squares = with_leading_digit(with_leading_digit(corners, {2, 1, 0}), {2, 0, 1});
  return pack(b, Combiner(b, instr).fold(rearrange(spread(instr->arg(0)), squares, instr->type.scope), 4));
}

// Without a matrix unit: each invocation fetches the rows of A and the columns of B that its elements need.
Slice Slicer::multiply(Instr* instr) {
  assert(!instr->saturate());
  const ir::Type type = instr->type;
  const uint32_t depth = instr->arg(0)->type.columns;
  const Layout& result = layout(type);
  const Layout rows = result.first_column(), columns = result.first_row();
  auto fetch = [&](unsigned index, const Layout& to, ir::Signed sign) {
    Values values = elements(b, rearrange(spread(instr->arg(index)), to, type.scope));
    const ir::Op widen = ir::is_float(type.scalar)          ? ir::Op::f2f
                         : any(instr->signed_mask() & sign) ? ir::Op::i2i
                                                            : ir::Op::u2u;
    for (Value& value : values) value = b.alu(widen, {value}, type.scalar);
    return values;
  };
  const Values left = fetch(0, with_leading_digit(rows, {depth, 0, 1}), ir::Signed::a);
  const Values right = fetch(1, with_leading_digit(columns, {depth, 1, 0}), ir::Signed::b);
  Values sums = elements(b, slice(instr->arg(2)));
  for (uint32_t e = 0; e < sums.size(); ++e) {
    const Position at = position(result.element, e);
    const Value* row = &left[size_t{index_at(rows.element, at)} * depth];
    const Value* column = &right[size_t{index_at(columns.element, at)} * depth];
    for (uint32_t k = 0; k < depth; ++k) {
      sums[e] = ir::is_float(type.scalar) ? b.ffma(row[k], column[k], sums[e])
                                          : b.iadd(b.imul(row[k], column[k]), sums[e]);
    }
  }
  return pack(b, sums);
}

}  // namespace tessera::cmat
