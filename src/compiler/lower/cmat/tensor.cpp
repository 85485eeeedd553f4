#include "compiler/lower/cmat/tensor.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/ir/walk.h"

namespace tessera::cmat {

using ir::ClampMode;
using ir::Op;
using ir::Role;
using ir::Value;
using ir::Values;

namespace {

unsigned rank(const ir::Instr* access) { return access->arg(Role::span)->type.rows; }

unsigned permuted(const ir::Instr* access, unsigned index) {
  return access->view() == ir::TensorView::none ? index : access->permutation() >> 4 * index & 15;
}

// A power of two that the value is a multiple of, as far as its last few operations show.
uint64_t known_factor(Value value, unsigned depth = 4) {
  constexpr uint64_t kLargest = 1 << 16;
  if (value->is_constant()) return uint64_t{1} << std::countr_zero(value->bits() | kLargest);
  if (depth == 0) return 1;
  auto of = [&](unsigned index) { return known_factor(value->arg(index), depth - 1); };
  switch (value->op) {
    case Op::iand: return std::max(of(0), of(1));
    case Op::imul: return std::min(of(0) * of(1), kLargest);
    case Op::ishl:
      return value->arg(1)->is_constant() ? std::min(of(0) << value->arg(1)->bits() % 32, kLargest) : of(0);
    default: return 1;
  }
}

}  // namespace

unsigned row_dimension(const ir::Instr* access) { return permuted(access, rank(access) - 2); }
unsigned column_dimension(const ir::Instr* access) { return permuted(access, rank(access) - 1); }

std::optional<ir::Major> major_of(const ir::Instr* access) {
  if (access->has(ir::Attribute::layout)) return access->layout();
  if (rank(access) == 1 || access->view() == ir::TensorView::reshaped) return std::nullopt;
  if (column_dimension(access) == rank(access) - 1) return ir::Major::row;
  return row_dimension(access) == rank(access) - 1 ? std::optional(ir::Major::column) : std::nullopt;
}

bool may_clip(const ir::Instr* access) {
  if (!access->has(ir::Attribute::view) || access->view() == ir::TensorView::none) return false;
  const ir::Instr* clip = access->arg(Role::clip);
  if (clip->op != Op::vec || !std::ranges::all_of(clip->args(), &ir::Instr::is_constant)) return true;
  const ir::Type type = access->arg(Role::matrix)->type;
  return !clip->arg(0)->equals(0) || clip->arg(1)->bits() < type.rows || !clip->arg(2)->equals(0) ||
         clip->arg(3)->bits() < type.columns;
}

bool is_matrix_access(const ir::Instr* instr) {
  return instr->is(ir::Trait::cooperative) && instr->is(ir::Trait::addressed);
}

Value both(ir::Builder& b, Value first, Value second) {
  return first->equals(0) || second->equals(0) ? b.boolean(false) : b.iand(first, second);
}

Values choose(ir::Builder& b, Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise) {
  if (condition->is_constant()) return condition->equals(0) ? otherwise() : then();
  const ir::ValueSpan results = b.if_else(condition, then, otherwise);
  return {results.begin(), results.end()};
}

Tensor::Tensor(ir::Builder& b, const ir::Instr* access)
    : b_(b),
      access_(access),
      type_(access->type.is_cmat() ? access->type : access->arg(Role::matrix)->type),
      is_unclipped_(b.boolean(true)),
      is_separable_(b.boolean(false)) {
  if (access->has(ir::Attribute::clamp_mode)) {
    read_tensor();
    read_view();
    find_plane();
    return;
  }
  const bool by_rows = access->layout() == ir::Major::row;
  const uint32_t lines = by_rows ? type_.rows : type_.columns, length = type_.components() / lines;
  plane_ = {access->layout(),          lines,        length,        b.boolean(true), access->address(),
            access->arg(Role::stride), b.i32(lines), b.i32(length), b.i32(0)};
}

Tensor::Divisor Tensor::divisor(Value value) const {
  value = b_.umax(value, 1);
  return {value, value->is_constant() ? nullptr : b_.udiv(~0U, value)};
}

Value Tensor::take_digit(Value& number, const Divisor& radix) const {
  Value dividend = number;
  if (radix.reciprocal == nullptr) {
    number = b_.udiv(dividend, radix.value);
    return radix.value->equals(1) ? b_.i32(0) : b_.umod(dividend, radix.value);
  }
  // The reciprocal is rounded down, so the estimate is at most one too small.
  Value estimate = b_.umul_high(dividend, radix.reciprocal);
  Value rest = b_.isub(dividend, b_.imul(estimate, radix.value));
  Value is_short = b_.uge(rest, radix.value);
  number = b_.select(is_short, b_.iadd(estimate, 1), estimate);
  return b_.select(is_short, b_.isub(rest, radix.value), rest);
}

void Tensor::read_tensor() {
  for (unsigned i = 0; i < access_->arg(Role::span)->type.rows; ++i) {
    auto field = [&](Role role) { return b_.extract(access_->arg(role), i); };
    Dimension dimension{field(Role::dimension),
                        b_.imul(field(Role::stride), access_->unit_size()),
                        field(Role::origin),
                        divisor(field(Role::span)),
                        divisor(field(Role::block_size)),
                        {}};
    if (access_->clamp_mode() == ClampMode::repeat) dimension.period = divisor(dimension.size);
    if (access_->clamp_mode() == ClampMode::mirror)
      dimension.period = divisor(b_.imul(b_.isub(dimension.size, 1), 2));
    dimensions_.push_back(dimension);
  }
}

void Tensor::read_view() {
  if (access_->view() == ir::TensorView::none) return;
  clip_ = b_.components(access_->arg(Role::clip));
  is_unclipped_ = both(b_, b_.ieq(b_.ior(clip_[0], clip_[2]), 0),
                       both(b_, b_.uge(clip_[1], type_.rows), b_.uge(clip_[3], type_.columns)));
  if (access_->view() != ir::TensorView::reshaped) return;
  for (unsigned i = 0; i < access_->arg(Role::view_dimension)->type.rows; ++i) {
    view_.push_back({divisor(b_.extract(access_->arg(Role::view_dimension), i)),
                     b_.extract(access_->arg(Role::view_stride), i)});
  }
}

bool Tensor::drops_outside() const {
  const ClampMode mode = access_->clamp_mode();
  return mode == ClampMode::constant ||
         (mode != ClampMode::undefined && access_->op == Op::cmat_store_tensor);
}

void Tensor::find_plane() {
  const unsigned innermost = dimensions_.size() - 1;
  if (innermost == 0 || !view_.empty()) return;
  column_dimension_ = column_dimension(access_);
  row_dimension_ = row_dimension(access_);
  is_separable_ = both(b_, is_unclipped_,
                       both(b_, b_.ieq(dimensions_[column_dimension_].span.value, type_.columns),
                            b_.uge(dimensions_[row_dimension_].span.value, type_.rows)));
  if (!major_of(access_)) return;

  const bool by_rows = column_dimension_ == innermost;
  const unsigned outer = by_rows ? row_dimension_ : column_dimension_;
  const Dimension &across = dimensions_[outer], &along = dimensions_[innermost];
  Plane plane{by_rows ? ir::Major::row : ir::Major::column, by_rows ? type_.rows : type_.columns,
              by_rows ? type_.columns : type_.rows};
  plane.holds = both(b_, is_separable_, b_.ieq(across.block.value, 1));
  if (access_->op != Op::cmat_load_blocks) {
    plane.holds =
        both(b_, plane.holds, both(b_, b_.ieq(along.block.value, 1), b_.ieq(along.stride, type_.bits() / 8)));
  }
  Values origins;
  for (unsigned i = 0; i <= innermost; ++i) {
    const Dimension& dimension = dimensions_[i];
    const uint32_t extent = i == innermost ? plane.line_length : i == outer ? plane.lines : 1;
    Value inside = b_.i32(extent);
    if (access_->clamp_mode() != ClampMode::undefined) {
      inside = b_.umin(b_.isub(b_.umax(dimension.size, dimension.origin), dimension.origin), extent);
      const bool may_be_cut = drops_outside() && (i == innermost || i == outer);
      plane.holds = both(b_, plane.holds, may_be_cut ? b_.ige(dimension.origin, 0) : b_.ieq(inside, extent));
    }
    if (i == innermost) plane.length_inside = inside;
    if (i == outer) plane.lines_inside = inside;
    origins.push_back(dimension.origin);
  }
  if (plane.holds->equals(0)) return;
  TensorElement first{access_->address()};
  place(first, origins);
  plane.address = first.address;
  plane_start_ = b_.i32(0);
  for (unsigned i = 0; i <= innermost; ++i)
    plane_start_ = b_.iadd(plane_start_, b_.imul(first.block[i], dimensions_[i].stride));
  plane.stride = across.stride;
  plane.line_origin = along.origin;
  plane_ = plane;
}

Values Tensor::span_coordinates(Coordinates at) const {
  Values coordinates(dimensions_.size(), b_.i32(0));
  if (is_separable_->equals(1)) {
    coordinates[row_dimension_] = at.row;
    coordinates[column_dimension_] = at.column;
    return coordinates;
  }
  Value width = may_clip() ? b_.umin(clip_[3], type_.columns) : b_.i32(type_.columns);
  Value index = b_.iadd(b_.imul(at.row, width), at.column);
  if (!view_.empty()) {
    Value in_span = b_.i32(0);
    for (unsigned i = view_.size(); i-- > 0;) {
      const ViewDimension& dimension = view_[permuted(access_, i)];
      in_span = b_.iadd(in_span, b_.imul(take_digit(index, dimension.size), dimension.stride));
    }
    index = in_span;
  }
  for (unsigned i = dimensions_.size(); i-- > 0;) {
    const unsigned which = view_.empty() ? permuted(access_, i) : i;
    coordinates[which] = take_digit(index, dimensions_[which].span);
  }
  return coordinates;
}

Value Tensor::clamp(const Dimension& dimension, Value coordinate) const {
  if (access_->clamp_mode() == ClampMode::edge)
    return b_.imax(b_.imin(coordinate, b_.isub(dimension.size, 1)), 0);
  // For a negative c, c mod p is p - 1 - (~c mod p).
  Value is_negative = b_.ilt(coordinate, 0);
  Value magnitude = b_.select(is_negative, b_.inot(coordinate), coordinate);
  Value rest = take_digit(magnitude, dimension.period);
  rest = b_.select(is_negative, b_.iadd(dimension.period.value, b_.inot(rest)), rest);
  if (access_->clamp_mode() == ClampMode::repeat) return rest;
  return b_.select(b_.uge(rest, dimension.size), b_.isub(dimension.period.value, rest), rest);
}

// The outermost dimension is added first, so that the sum up to a line's own is the same along the line.
void Tensor::place(TensorElement& element, const Values& coordinates) const {
  for (unsigned i = 0; i < coordinates.size(); ++i) {
    Value block = coordinates[i];
    element.within.push_back(take_digit(block, dimensions_[i].block));
    element.block.push_back(block);
    element.address = b_.advance(element.address, b_.imul(block, dimensions_[i].stride));
  }
}

TensorElement Tensor::locate(Coordinates at) const {
  TensorElement element{access_->address(), b_.boolean(false), b_.boolean(false)};
  if (dimensions_.empty()) {
    const auto [line, along] = plane_->coordinates(at.row, at.column);
    element.address = b_.advance(b_.advance(element.address, b_.imul(line, plane_->stride)),
                                 b_.imul(along, type_.bits() / 8));
    return element;
  }
  if (may_clip()) {
    auto is_clipped = [&](Value& coordinate, Value start, Value span) {
      Value is_before = b_.ult(coordinate, start);
      coordinate = b_.isub(coordinate, start);
      return b_.ior(is_before, b_.uge(coordinate, span));
    };
    Value row_is_clipped = is_clipped(at.row, clip_[0], clip_[1]);
    element.is_clipped = b_.ior(row_is_clipped, is_clipped(at.column, clip_[2], clip_[3]));
  }
  Values coordinates = span_coordinates(at);
  for (unsigned i = 0; i < coordinates.size(); ++i) {
    Value& coordinate = coordinates[i] = b_.iadd(coordinates[i], dimensions_[i].origin);
    if (drops_outside()) {
      Value end = b_.umin(dimensions_[i].size, 1U << 31);  // so that negative coordinates are past it too
      element.is_outside = b_.ior(element.is_outside, b_.uge(coordinate, end));
    } else if (access_->clamp_mode() != ClampMode::undefined) {
      coordinate = clamp(dimensions_[i], coordinate);
    }
  }
  place(element, coordinates);
  element.address.enable =
      both(b_, element.address.enable, b_.inot(b_.ior(element.is_clipped, element.is_outside)));
  return element;
}

std::vector<TensorElement> Tensor::locate_run(Value line, Value along, uint32_t count) const {
  TensorElement first{access_->address(), b_.boolean(false), b_.boolean(false)};
  Values coordinates;
  for (const Dimension& dimension : dimensions_) coordinates.push_back(dimension.origin);
  const Coordinates at = plane_->coordinates(line, along);
  coordinates[row_dimension_] = b_.iadd(coordinates[row_dimension_], at.row);
  coordinates[column_dimension_] = b_.iadd(coordinates[column_dimension_], at.column);
  place(first, coordinates);
  // The mask changes nothing, but shows the optimiser that the run's low bits are constants.
  Value start = dimensions_.back().block.value->equals(count) ? b_.i32(0) : first.within.back();
  const bool is_masked = std::has_single_bit(count);
  if (is_masked) start = b_.iand(start, ~(count - 1));
  std::vector<TensorElement> run(count, first);
  for (uint32_t i = 0; i < count; ++i)
    run[i].within.back() = is_masked ? b_.ior(start, i) : b_.iadd(start, i);
  return run;
}

Value Tensor::clamp_value() const {
  Value bits = dimensions_.empty() ? b_.i32(0) : access_->arg(Role::clamp_value);
  return b_.bitcast(type_.scalar, b_.u2u(ir::integer_of_size(type_.bits()), bits));
}

Value Tensor::load(const TensorElement& element, Value kept) const {
  Value value = nullptr;
  if (access_->op == Op::cmat_load_blocks) {
    Values arguments{element.address.offset};
    arguments.insert(arguments.end(), element.block.begin(), element.block.end());
    arguments.insert(arguments.end(), element.within.begin(), element.within.end());
    value = choose(
        b_, element.address.enable, [&] { return ir::Cloner(b_).inline_region(access_, arguments); },
        [&] { return Values{clamp_value()}; })[0];
  } else {
    value = b_.load(type_.scalar, element.address, access_->space(), type_.bits() / 8, access_->access());
    if (!clamp_value()->equals(0)) value = b_.select(element.is_outside, clamp_value(), value);
  }
  return element.is_clipped->equals(0) ? value : b_.select(element.is_clipped, kept, value);
}

void Tensor::store(const TensorElement& element, Value value) const {
  b_.store(element.address, value, access_->space(), type_.bits() / 8, access_->access());
}

Value Tensor::is_inside_plane(Coordinates at, Position step) const {
  auto is_within = [&](Value inside, uint32_t extent, Value own, uint32_t more) {
    return inside->equals(extent) ? b_.boolean(true) : b_.ilt(more, b_.isub(inside, own));
  };
  return both(b_, is_within(plane_->lines_inside, plane_->lines, at.row, step.row),
              is_within(plane_->length_inside, plane_->line_length, at.column, step.column));
}

ir::Address Tensor::address_in_plane(Coordinates at, Position step) const {
  const uint32_t size = type_.bits() / 8;
  ir::Address address = plane_->address;
  // With the tile's start in the base, the offset is the same for every tile of a loop.
  if (access_->space() == ir::Space::global && address.limit->equals(ir::kNoLimit)) {
    address.base = b_.iadd(address.base, b_.u2u(Scalar::i64, std::exchange(address.offset, b_.i32(0))));
  }
  address = b_.advance(address, b_.iadd(b_.imul(at.row, plane_->stride), b_.imul(at.column, size)));
  if (step.row != 0) address = b_.advance(address, b_.imul(plane_->stride, step.row));
  address.enable = both(b_, address.enable, is_inside_plane(at, step));
  return b_.advance(address, step.column * size);
}

Value Tensor::is_whole() const {
  return both(b_, both(b_, plane_->holds, plane_->address.enable),
              both(b_, b_.ieq(plane_->lines_inside, plane_->lines),
                   b_.ieq(plane_->length_inside, plane_->line_length)));
}

Value Tensor::is_in_bounds() const {
  const ir::Address& address = plane_->address;
  if (address.limit->equals(ir::kNoLimit)) return address.enable;
  Value last_line = b_.isub(b_.umax(plane_->lines_inside, 1), 1);
  Value line_bytes = b_.imul(plane_->length_inside, type_.bits() / 8);
  // A stride this small cannot overflow the product, and the room is counted down so that no sum can.
  Value is_small = b_.ult(plane_->stride, (1U << 31) / plane_->lines);
  Value extent = b_.iadd(b_.imul(last_line, plane_->stride), line_bytes);
  Value room = b_.isub(b_.umax(address.limit, address.offset), address.offset);
  return both(b_, both(b_, address.enable, is_small), b_.uge(room, extent));
}

bool Tensor::is_aligned_by_contract(uint32_t bytes) const {
  if (!dimensions_.empty() || bytes > 16 || plane_->line_length * type_.bits() / 8 % bytes != 0) return false;
  return !plane_->stride->is_constant() || plane_->stride->bits() % bytes == 0;
}

bool Tensor::has_aligned_stride() const { return known_factor(plane_->stride) >= 16; }

// A tensor's pointer must be a multiple of 16 bytes. Shaders break that rule where their rows are not aligned
// either, so it is believed only of those that show their stride to be.
Value Tensor::is_aligned(uint32_t bytes) const {
  const ir::Address& address = plane_->address;
  const bool is_shown = !dimensions_.empty() && bytes <= 16 && has_aligned_stride();
  Value start = b_.iadd(b_.u2u(Scalar::i32, address.base), address.offset);
  if (access_->align() >= bytes || is_shown) start = dimensions_.empty() ? b_.i32(0) : plane_start_;
  return b_.ieq(b_.iand(b_.ior(start, plane_->stride), bytes - 1), 0);
}

}  // namespace tessera::cmat
