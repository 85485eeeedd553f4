// Tensor loads and stores, element by element as SPV_NV_cooperative_matrix2 defines them.
#include <utility>

#include "compiler/interp/machine.h"
#include "util/bits.h"

namespace tessera::interp {
namespace {

using cmat::Position;
using ir::Instr;
using ir::Op;
using ir::Role;

constexpr unsigned kMaxDimensions = 5;
using Coordinate = std::array<uint32_t, kMaxDimensions>;

struct Element {
  enum class Place : uint8_t { inside, clipped, outside };
  Place place = Place::inside;
  uint32_t offset = 0;  // in bytes
  Coordinate block{}, within{};
};

// Takes the lowest digit off a mixed-radix number.
uint32_t take_digit(uint32_t& number, uint32_t radix) {
  if (radix == 0) return 0;
  return std::exchange(number, number / radix) % radix;
}

int64_t modulo(int64_t value, int64_t period) { return period > 0 ? (value % period + period) % period : 0; }

int64_t clamp(ir::ClampMode mode, int64_t coordinate, int64_t size) {
  switch (mode) {
    case ir::ClampMode::edge: return std::max<int64_t>(std::min(coordinate, size - 1), 0);
    case ir::ClampMode::repeat: return modulo(coordinate, size);
    case ir::ClampMode::mirror:
      coordinate = modulo(coordinate, 2 * size - 2);
      return coordinate >= size ? 2 * size - 2 - coordinate : coordinate;
    default: return coordinate;
  }
}

// The operands, which are uniform, as one invocation has them.
class Tensor {
 public:
  Tensor(Machine& m, const Instr* instr, uint32_t lane)
      : instr_(instr),
        rank_(instr->arg(Role::span)->type.rows),
        columns_(instr->arg(Role::matrix)->type.columns) {
    auto read = [&](Role role) {
      Coordinate values{};
      const View view = m(instr, role);
      std::copy_n(&view(lane), view.count, values.begin());
      return values;
    };
    block_size_ = read(Role::block_size);
    dimension_ = read(Role::dimension);
    stride_ = read(Role::stride);
    origin_ = read(Role::origin);
    span_ = read(Role::span);
    clip_ = read(Role::clip);
    if (instr->view() == ir::TensorView::reshaped) {
      view_rank_ = instr->arg(Role::view_dimension)->type.rows;
      view_dimension_ = read(Role::view_dimension);
      view_stride_ = read(Role::view_stride);
    } else {
      view_dimension_ = span_;
      view_stride_[rank_ - 1] = 1;
      for (unsigned i = rank_ - 1; i > 0; --i) view_stride_[i - 1] = view_stride_[i] * span_[i];
    }
  }

  Element locate(Position at) const {
    if (instr_->view() == ir::TensorView::none) return locate_in_span(at.row * columns_ + at.column);
    const uint32_t row = at.row - clip_[0], column = at.column - clip_[2];
    if (at.row < clip_[0] || row >= clip_[1] || at.column < clip_[2] || column >= clip_[3]) {
      return {Element::Place::clipped};
    }
    uint32_t index = row * std::min(columns_, clip_[3]) + column;
    uint32_t in_span = 0;
    for (unsigned i = view_rank_; i-- > 0;) {
      const unsigned permuted = instr_->permutation() >> 4 * i & 15;
      in_span += take_digit(index, view_dimension_[permuted]) * view_stride_[permuted];
    }
    return locate_in_span(in_span);
  }

 private:
  Element locate_in_span(uint32_t index) const {
    const ir::ClampMode mode = instr_->clamp_mode();
    Element element;
    for (unsigned i = rank_; i-- > 0;) {
      int64_t coordinate = static_cast<int32_t>(take_digit(index, span_[i]) + origin_[i]);
      if (coordinate < 0 || coordinate >= dimension_[i]) {
        const bool discards = instr_->op == Op::cmat_store_tensor && mode != ir::ClampMode::undefined;
        if (discards || mode == ir::ClampMode::constant) return {Element::Place::outside};
        coordinate = clamp(mode, coordinate, dimension_[i]);
      }
      element.block[i] = static_cast<uint32_t>(coordinate);
      element.within[i] = take_digit(element.block[i], block_size_[i]);
      element.offset += element.block[i] * stride_[i] * instr_->unit_size();
    }
    return element;
  }

  const Instr* instr_;
  unsigned rank_, view_rank_ = rank_;
  uint32_t columns_;
  Coordinate block_size_, dimension_, stride_, origin_, span_, clip_, view_dimension_, view_stride_{};
};

void pass_to_decoder(Machine& m, const Instr* instr, uint32_t lane, const Element& element) {
  const unsigned rank = instr->arg(Role::span)->type.rows;
  m[instr->param(0)](lane) = static_cast<uint32_t>(m(instr, Role::offset)(lane) + element.offset);
  for (unsigned i = 0; i < rank; ++i) {
    m[instr->param(1 + i)](lane) = element.block[i];
    m[instr->param(1 + rank + i)](lane) = element.within[i];
  }
}

void run_in_group(Machine& m, const Instr* instr, LaneSpan group) {
  const Tensor tensor(m, instr, group[0]);
  const Instr* matrix = instr->arg(Role::matrix);
  const View given = m[matrix];
  const unsigned size = ir::byte_size(matrix->type.scalar);
  for (uint32_t e = 0; e < given.count; ++e) {
    Lanes decoding;
    for (uint32_t lane : group) {
      const Element element = tensor.locate(m.layout(matrix).position(lane, e));
      const bool is_inside = element.place == Element::Place::inside;
      if (instr->op == Op::cmat_store_tensor) {
        if (is_inside) write_bits(m.access(instr, lane, element.offset, size), size, given(lane, e));
      } else if (!is_inside) {
        const uint64_t clamp_value = m(instr, Role::clamp_value)(lane) & low_mask(8 * size);
        m[instr](lane, e) = element.place == Element::Place::clipped ? given(lane, e) : clamp_value;
      } else if (instr->op == Op::cmat_load_tensor) {
        m[instr](lane, e) = read_bits(m.access(instr, lane, element.offset, size), size);
      } else {
        pass_to_decoder(m, instr, lane, element);
        decoding.push_back(lane);
      }
    }
    if (decoding.empty()) continue;
    const View decoded = m.call_back(instr, decoding);
    for (uint32_t lane : decoding) m[instr](lane, e) = decoded(lane);
  }
}

}  // namespace

bool run_tensor_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  if (!instr->has(ir::Attribute::clamp_mode)) return false;
  const ir::Scope scope = instr->arg(Role::matrix)->type.scope;
  m.for_each_group(scope, lanes, [&](LaneSpan group) { run_in_group(m, instr, group); });
  return true;
}

}  // namespace tessera::interp
