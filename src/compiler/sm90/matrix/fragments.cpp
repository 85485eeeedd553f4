// The layouts are those that NVIDIA's PTX manual gives for mma, wgmma and ldmatrix.
#include "compiler/sm90/matrix/fragments.h"

#include <algorithm>
#include <numeric>

#include "compiler/sm90/instruction.h"

namespace tessera::sm90 {

using cmat::Coordinates;
using cmat::Layout;
using cmat::Position;
using cmat::Slice;
using cmat::Spread;
using ir::Value;
using ir::Values;

namespace {

constexpr uint32_t kFragmentLines = 8, kWarpColumns = 8;

// Eight rows, each shared by four lanes that hold `run` neighbouring elements apiece.
Layout eight_rows(uint32_t run) {
  Layout layout{{{4, 0, run}, {kFragmentLines, 1, 0}}, {}};
  cmat::append(layout.element, {run, 0, 1});
  return layout;
}

Layout warp_rows(uint32_t run, uint32_t rows, uint32_t columns) {
  return eight_rows(run)
      .repeated_to(std::gcd(rows, kWarpRows), 4 * run)
      .repeated_to(std::gcd(rows, kWarpRows), columns);
}

// A factor's word holds neighbours along K.
uint32_t run_of(ir::Type factor) {
  const uint32_t depth = factor.use == ir::Use::a ? factor.columns : factor.rows;
  return factor.use != ir::Use::accumulator && factor.bits() == 8 && depth % 16 == 0 ? 4 : 2;
}

Value word_at(const Spread& matrix, Position at) {
  return matrix.slice.words[cmat::index_at(matrix.layout.element, at) / matrix.slice.packing()];
}

// The tensor cores take 8-bit floats only from a warpgroup. Splitting each word in two puts K in another
// order, but in the same one for both factors.
Values widened(ir::Builder& b, Scalar type, const Values& words) {
  Values halves = cmat::elements(b, {type, static_cast<uint32_t>(4 * words.size()), words});
  for (Value& half : halves) half = b.f2f(Scalar::f16, half);
  const Values wide = cmat::pack(b, halves).words;
  return words.size() == 1 ? wide : Values{wide[0], wide[2], wide[1], wide[3]};
}

}  // namespace

WarpGrid::WarpGrid(ir::Type type, uint32_t invocations) {
  const uint32_t warps = invocations / kWarpSize;
  if (type.rows % kWarpRows == 0) down = std::gcd(type.rows / kWarpRows, warps);
  across = std::gcd(type.columns / kWarpColumns, warps / down);
}

Layout matrix_layout(ir::Type type, uint32_t invocations) {
  if (type.scope == ir::Scope::subgroup) {
    if (type.use == ir::Use::b)
      return eight_rows(run_of(type)).repeated_to(type.columns, type.rows).transposed();
    return warp_rows(run_of(type), type.rows, type.columns).repeated_to(type.rows, type.columns);
  }
  const WarpGrid grid(type, invocations);
  Layout layout = warp_rows(2, type.rows, type.columns / grid.across);
  cmat::append(layout.invocation, {grid.down, kWarpRows, 0});
  cmat::append(layout.invocation, {grid.across, 0, type.columns / grid.across});
  cmat::append(layout.invocation, {invocations / count(layout.invocation), 0, 0});
  return layout.repeated_to(type.rows, type.columns);
}

Layout factor_layout(ir::Type factor, const Layout& accumulator) {
  const bool is_a = factor.use == ir::Use::a;
  const uint32_t own_columns = accumulator.first_row().length() * 4;
  Layout layout = is_a ? warp_rows(run_of(factor), factor.rows, factor.columns)
                       : eight_rows(run_of(factor)).repeated_to(own_columns, factor.rows).transposed();
  for (uint32_t warp = kWarpSize; warp < count(accumulator.invocation); warp *= 2) {
    const Position step = position(accumulator.invocation, warp);
    cmat::append(layout.invocation, {2, is_a ? step.row : 0, is_a ? 0 : step.column});
  }
  return layout.repeated_to(factor.rows, factor.columns);
}

ir::Factors factors_of(Scalar type) {
  switch (type) {
    case Scalar::f16: return ir::Factors::f16;
    case Scalar::bf16: return ir::Factors::bf16;
    case Scalar::e4m3: return ir::Factors::e4m3;
    case Scalar::e5m2: return ir::Factors::e5m2;
    default: return ir::Factors::i8;
  }
}

// K is outermost, so that neighbouring instructions do not wait for each other.
Slice multiply_in_warps(ir::Builder& b, const Spread& left, const Spread& right, const Spread& sum,
                        ir::Signed signs) {
  const Scalar type = left.slice.type;
  const bool widens = ir::is_float(type) && ir::bit_size(type) == 8;
  const uint32_t depth = left.layout.columns(), fragment_depth = 4 * left.slice.packing();
  // With only eight rows, the other eight are zeros whose products are dropped.
  const bool is_short = sum.layout.rows() % kWarpRows != 0;
  const uint32_t block_words = (is_short ? 2 : 4) / sum.slice.packing();
  Slice result = sum.slice;
  for (uint32_t k = 0; k < depth;) {
    const uint32_t end = std::min(depth, k + (widens ? 1 : 2) * fragment_depth);
    for (uint32_t first = 0; first < result.words.size(); first += block_words) {
      const Position at = position(sum.layout.element, first * result.packing());
      Values rows, columns, sums(&result.words[first], &result.words[first] + block_words);
      for (uint32_t part = k; part < end; part += fragment_depth) {
        rows.push_back(word_at(left, {at.row, part}));
        rows.push_back(is_short ? b.i32(0) : word_at(left, {at.row + kFragmentLines, part}));
        columns.push_back(word_at(right, {part, at.column}));
      }
      sums.resize(4 / result.packing(), b.constant(result.word_type(), 0));
      Value product =
          widens ? b.sm90_warp_multiply(b.vec(sums), b.vec(widened(b, type, rows)),
                                        b.vec(widened(b, type, columns)), ir::Factors::f16, signs)
                 : b.sm90_warp_multiply(b.vec(sums), b.vec(rows), b.vec(columns), factors_of(type), signs);
      for (uint32_t i = 0; i < block_words; ++i) result.words[first + i] = b.extract(product, i);
    }
    k = end;
  }
  return result;
}

std::optional<FragmentAccess> FragmentAccess::of(const Layout& layout, ir::Type type, ir::Major major) {
  FragmentAccess access;
  access.lines_ = major == ir::Major::row ? layout : layout.transposed();
  access.type_ = type;
  auto starts_with = [&](const Layout& fragment) {
    auto agrees = [&](uint32_t lane, uint32_t element) {
      const Position found = access.lines_.position(lane, element), wanted = fragment.position(lane, element);
      return found.row == wanted.row && found.column == wanted.column;
    };
    for (uint32_t bit = 1; bit < kWarpSize; bit *= 2) {
      if (!agrees(bit, bit % access.packing())) return false;
    }
    return access.lines_.length() % access.packing() == 0;
  };
  if (starts_with(eight_rows(access.packing()))) return access;
  access.is_transposed_ = true;
  if (type.bits() == 16 && starts_with(eight_rows(2).transposed())) return access;
  return std::nullopt;
}

// How many fragments one instruction takes: as many as lie alike in every batch.
uint32_t FragmentAccess::batch() const {
  for (const uint32_t size : {4, 2}) {
    bool is_regular = word_count() % size == 0;
    for (uint32_t word = 0; is_regular && word < word_count(); ++word) {
      const Position first = fragment(word / size * size), step = fragment(word % size);
      is_regular =
          fragment(word).row == first.row + step.row && fragment(word).column == first.column + step.column;
    }
    if (is_regular) return size;
  }
  return 1;
}

Coordinates FragmentAccess::warp_corner(ir::Builder& b) const {
  if (count(lines_.invocation) == kWarpSize) return {b.i32(0), b.i32(0)};
  return position(b, lines_.invocation, b.iand(b.local_invocation_index(), ~(kWarpSize - 1)));
}

// The line whose address this lane gives, in the first batch.
Coordinates FragmentAccess::lane_line(ir::Builder& b, uint32_t batch) const {
  cmat::Digits lanes{{kFragmentLines, 1, 0}};
  for (uint32_t word = 1; word < batch; word *= 2)
    cmat::append(lanes, {2, fragment(word).row, fragment(word).column});
  const Coordinates corner = warp_corner(b), own = position(b, lanes, b.subgroup_invocation());
  return {b.iadd(corner.row, own.row), b.iadd(corner.column, own.column)};
}

Slice FragmentAccess::load_shared(ir::Builder& b, Locate locate) const {
  const uint32_t size = batch();
  const Coordinates line = lane_line(b, size);
  Slice slice{type_.scalar, lines_.length(), {}};
  for (uint32_t word = 0; word < word_count(); word += size) {
    Value words = b.sm90_load_fragments({Scalar::i32, size}, locate(line, fragment(word)), ir::Space::shared,
                                        is_transposed_);
    for (Value loaded : b.components(words)) slice.words.push_back(b.bitcast(slice.word_type(), loaded));
  }
  return slice;
}

void FragmentAccess::store_shared(ir::Builder& b, Locate locate, const Slice& slice) const {
  const uint32_t size = batch();
  const Coordinates line = lane_line(b, size);
  for (uint32_t word = 0; word < word_count(); word += size) {
    Values words;
    for (uint32_t i = 0; i < size; ++i) words.push_back(b.bitcast(Scalar::i32, slice.words[word + i]));
    b.sm90_store_fragments(locate(line, fragment(word)), b.vec(words), ir::Space::shared, is_transposed_);
  }
}

Slice FragmentAccess::load_and_transpose(ir::Builder& b, Locate locate, ir::Space space,
                                         ir::Access access) const {
  const Coordinates corner = warp_corner(b),
                    own = position(b, eight_rows(2).invocation, b.subgroup_invocation());
  const Coordinates first{b.iadd(corner.row, own.row), b.iadd(corner.column, own.column)};
  Slice slice{type_.scalar, lines_.length(), {}};
  for (uint32_t word = 0; word < word_count(); ++word) {
    slice.words.push_back(
        b.sm90_transpose_fragment(b.load(Scalar::i32, locate(first, fragment(word)), space, 4, access)));
  }
  return slice;
}

}  // namespace tessera::sm90
