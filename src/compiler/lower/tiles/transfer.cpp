#include "compiler/lower/tiles/transfer.h"

#include <algorithm>
#include <numeric>

#include "compiler/lower/cmat/tensor.h"

namespace tessera::tiles {
namespace {

using namespace ir;
using cmat::both;
using cmat::Plane;
using cmat::Tensor;
using cmat::TensorElement;

// A block's decoder is copied for each vector of this many elements, so that the copies share its scales.
constexpr uint32_t kDecodedTogether = 32;

void choose(Builder& b, Value condition, FunctionRef<void()> then, FunctionRef<void()> otherwise) {
  auto without_values = [](FunctionRef<void()> arm) {
    return [arm] {
      arm();
      return Values{};
    };
  };
  cmat::choose(b, condition, without_values(then), without_values(otherwise));
}

class Transfer {
 public:
  Transfer(TileBuilder& tiles, const Instr* access)
      : tiles_(tiles), b_(tiles.b), access_(access), tensor_(b_, access), plane_(tensor_.plane()) {}

  // The direction in which neighbours are most likely to be neighbours in memory.
  Major major() const { return plane_ ? plane_->major : Major::row; }

  // Calls `emit` for the fast way to locate a run's elements and for the general one, in the arms of an `if`.
  using Locate = FunctionRef<TensorElement(const Run&)>;
  void by_either_path(FunctionRef<void(Locate, Patch)> emit) {
    auto general = [&] { emit([&](const Run& run) { return locate_anywhere(run); }, {}); };
    if (!plane_) return general();
    if (access_->op != Op::cmat_load_blocks) {
      auto unchecked = [&] {
        emit([&](const Run& run) { return locate_in_plane(run); },
             tiles_.wide_patch(plane_->lines, plane_->line_length));
      };
      return choose(b_, both(b_, tensor_.is_whole(), tensor_.is_in_bounds()), unchecked, general);
    }
    const uint32_t group = decoded_together();
    if (group == 0) return general();
    Value is_aligned = b_.ieq(b_.umod(b_.ior(plane_->line_origin, plane_->length_inside), group), 0);
    auto by_blocks = [&] { emit([&](const Run& run) { return locate_in_block(run, group); }, {1, group}); };
    choose(b_, both(b_, plane_->holds, is_aligned), by_blocks, general);
  }

  const Tensor& tensor() const { return tensor_; }

 private:
  // How many neighbours, in whole vectors, lie in one block if the first is aligned; 0 if not even a vector.
  uint32_t decoded_together() {
    Value block_sizes = access_->arg(Role::block_size);
    const Instr* block_size = b_.extract(block_sizes, block_sizes->type.rows - 1);
    if (!block_size->is_constant()) return 0;
    const uint32_t count =
        std::gcd(std::gcd<uint32_t, uint32_t>(block_size->bits(), plane_->line_length), kDecodedTogether);
    return count >= tiles_.lanes ? count : 0;
  }

  TensorElement with_bounds(TensorElement element, Value line, Value along) {
    Value is_inside = b_.boolean(true);
    if (!plane_->lines_inside->equals(plane_->lines)) is_inside = b_.ult(line, plane_->lines_inside);
    if (!plane_->length_inside->equals(plane_->line_length)) {
      is_inside = b_.iand(is_inside, b_.ult(along, plane_->length_inside));
    }
    element.is_outside = b_.inot(is_inside);
    element.address.enable = both(b_, element.address.enable, is_inside);
    return element;
  }

  TensorElement within_tile(TensorElement element, const Run& run) {
    element.address.enable = both(b_, element.address.enable, run.is_inside);
    return element;
  }

  TensorElement locate_in_plane(const Run& run) {
    const Address& first = plane_->address;
    Value line = b_.iadd(first.offset, b_.imul(run.line, plane_->stride));
    const Address address =
        b_.unchecked(first.base, tiles_.add(line, tiles_.scale(run.along, byte_size(tensor_.type().scalar))));
    return within_tile({address, b_.boolean(false), b_.boolean(false)}, run);
  }

  TensorElement locate_in_block(const Run& run, uint32_t group) {
    TensorElement element = tensor_.locate_run(run.line, run.group_start, group).front();
    element.within.back() =
        tiles_.add(tiles_.add(element.within.back(), run.in_group), b_.subgroup_invocation());
    return with_bounds(element, run.line, run.group_start);
  }

  TensorElement locate_anywhere(const Run& run) {
    return within_tile(tensor_.locate(coordinates(major(), run)), run);
  }

  TileBuilder& tiles_;
  Builder& b_;
  const Instr* access_;
  Tensor tensor_;
  const std::optional<Plane>& plane_;
};

}  // namespace

void load(TileBuilder& tiles, const Instr* access, const Tile& destination, Elements kept) {
  Transfer transfer(tiles, access);
  const Tensor& tensor = transfer.tensor();
  tiles.fill(destination, transfer.major(), [&](const Tile& lines) {
    transfer.by_either_path([&](Transfer::Locate locate, Patch patch) {
      auto read = [&](const Run& run) {
        const TensorElement element = locate(run);
        Value value = tensor.load(
            element, element.is_clipped->equals(0) ? nullptr : kept(coordinates(transfer.major(), run)));
        // A workgroup's tile is read once, and is large enough to be worth prefetching.
        if (value->op == Op::load && tensor.type().scope == Scope::workgroup)
          value->set_access(value->access() | Access::streaming);
        return value;
      };
      tiles.write_lines(lines, read, patch);
    });
  });
}

void store(TileBuilder& tiles, const Instr* access, Elements elements, const Tile* stored) {
  Transfer transfer(tiles, access);
  const Type type = transfer.tensor().type();
  const bool by_rows = transfer.major() == Major::row;
  Tile transposed;
  if (!by_rows) {
    transposed = tiles.in_scratch(tiles.shape(type.columns, type.rows, {type.scalar}));
    if (stored != nullptr) {
      tiles.transpose(*stored, transposed);
    } else {
      tiles.fill_from(transposed, Major::column, elements);
    }
  }
  transfer.by_either_path([&](Transfer::Locate locate, Patch patch) {
    auto write = [&](const Run& run) {
      const Coordinates at{run.line, run.along};
      transfer.tensor().store(locate(run), by_rows ? elements(at) : tiles.read(transposed, at));
    };
    const bool computes = by_rows && stored == nullptr;
    tiles.for_each_run(by_rows ? type.rows : type.columns, by_rows ? type.columns : type.rows, write,
                       computes ? Patch{} : patch);
  });
}

}  // namespace tessera::tiles
