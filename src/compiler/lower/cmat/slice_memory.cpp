// Loads and stores of slices.
#include <algorithm>
#include <numeric>

#include "compiler/lower/cmat/slices.h"

namespace tessera::cmat {

using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;
using ir::Values;

namespace {

constexpr uint32_t kWidestAccess = 16;

uint32_t words_at_once(const Slice& slice, uint32_t align) {
  return std::gcd<uint32_t>(slice.words.size(), std::clamp(align, 4U, kWidestAccess) / 4);
}

// A plane, accessed in runs: the elements that are neighbours both in a slice and in memory.
class RunAccess {
 public:
  RunAccess(ir::Builder& b, const Tensor& tensor, const Layout& layout)
      : b_(b),
        tensor_(tensor),
        plane_(*tensor.plane()),
        lines_(plane_.major == ir::Major::row ? layout : layout.transposed()),
        size_(tensor.type().bits() / 8) {
    if (!lines_.element.empty() && lines_.element[0].column_step == 1) {
      run_ = std::gcd(lines_.element[0].count, kWidestAccess / size_);
    }
  }

  Value applies() const {
    Value fits = both(b_, plane_.holds, b_.ieq(b_.umod(plane_.length_inside, run_), 0));
    return run_ == 1 || tensor_.is_aligned_by_contract(run_ * size_)
               ? fits
               : both(b_, fits, tensor_.is_aligned(run_ * size_));
  }

  Slice load(Slice result) {
    const Instr* access = tensor_.access();
    Values pieces;
    for_each_run([&](uint32_t, const ir::Address& address, Value is_inside) {
      const ir::Type type =
          is_in_words() ? ir::Type(result.word_type(), run_ * size_ / 4) : ir::Type(result.type, run_);
      Value outside = tensor_.clamp_value();
      if (is_in_words()) outside = pack(b_, Values(result.packing(), outside)).words[0];
      for (Value piece :
           b_.components(b_.load(type, address, access->space(), run_ * size_, access->access()))) {
        pieces.push_back(outside->equals(0) ? piece : b_.select(is_inside, piece, outside));
      }
    });
    if (!is_in_words()) return pack(b_, pieces);
    result.words = std::move(pieces);
    return result;
  }

  void store(const Slice& slice) {
    const Instr* access = tensor_.access();
    const Values pieces = is_in_words() ? slice.words : elements(b_, slice);
    const uint32_t per_piece = is_in_words() ? slice.packing() : 1;
    for_each_run([&](uint32_t first, const ir::Address& address, Value) {
      Value data = b_.vec(ir::ValueSpan(pieces).subspan(first / per_piece, run_ / per_piece));
      b_.store(address, data, access->space(), run_ * size_, access->access());
    });
  }

 private:
  bool is_in_words() const { return run_ * size_ >= 4; }

  void for_each_run(FunctionRef<void(uint32_t first, const ir::Address&, Value is_inside)> visit) {
    const Coordinates first = position(b_, lines_.invocation, invocation_in(b_, tensor_.type().scope));
    for (uint32_t e = 0; e < lines_.length(); e += run_) {
      const Position step = position(lines_.element, e);
      visit(e, tensor_.address_in_plane(first, step), tensor_.is_inside_plane(first, step));
    }
  }

  ir::Builder& b_;
  const Tensor& tensor_;
  const Plane& plane_;
  // The layout with lines for rows.
  Layout lines_;
  uint32_t size_;
  uint32_t run_ = 1;
};

}  // namespace

Slice load_words(ir::Builder& b, const ir::Address& address, Slice shape, ir::Space space, uint32_t align) {
  const uint32_t width = words_at_once(shape, align);
  for (uint32_t i = 0; i < shape.words.size(); i += width) {
    Value words = b.load({shape.word_type(), width}, b.advance(address, 4 * i), space, 4 * width);
    std::ranges::copy(b.components(words), &shape.words[i]);
  }
  return shape;
}

void store_words(ir::Builder& b, const ir::Address& address, const Slice& slice, ir::Space space,
                 uint32_t align) {
  const uint32_t width = words_at_once(slice, align);
  for (uint32_t i = 0; i < slice.words.size(); i += width) {
    b.store(b.advance(address, 4 * i), b.vec(ir::ValueSpan(slice.words).subspan(i, width)), space, 4 * width);
  }
}

Slice Slicer::access_variable(Instr* instr) {
  if (instr->op == Op::load)
    return load_words(b, instr->address(), empty_slice(instr->type), instr->space(), instr->align());
  store_words(b, instr->address(), slice(instr->arg(Role::value)), instr->space(), instr->align());
  return {};
}

Slice Slicer::access(Instr* instr) {
  const Tensor tensor(b, instr);
  Slice result = empty_slice(tensor.type());
  if (!tensor.plane() || instr->op == Op::cmat_load_blocks) {
    constexpr uint32_t kMaxUnrolledLength = 16;
    return access_each_element(tensor, Rolled{result.length > kMaxUnrolledLength});
  }
  RunAccess runs(b, tensor, layout(tensor.type()));
  auto in_runs = [&] {
    if (instr->type.is_cmat()) return runs.load(result).words;
    runs.store(slice(instr->arg(Role::matrix)));
    return Values{};
  };
  result.words =
      choose(b, runs.applies(), in_runs, [&] { return access_each_element(tensor, Rolled::yes).words; });
  return result;
}

Slice Slicer::access_each_element(const Tensor& tensor, Rolled rolled) {
  const Instr* instr = tensor.access();
  const bool is_store = !instr->type.is_cmat();
  std::vector<Slice> inputs;
  if (is_store || tensor.may_clip()) inputs.push_back(slice(instr->arg(Role::matrix)));
  return for_each_element(tensor.type(), inputs, rolled, [&](Coordinates at, ir::ValueSpan given) -> Value {
    if (!is_store) return tensor.load(tensor.locate(at), given.empty() ? nullptr : given[0]);
    tensor.store(tensor.locate(at), given[0]);
    return nullptr;
  });
}

}  // namespace tessera::cmat
