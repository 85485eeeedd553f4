// Where the elements of a matrix load or store are in memory: the address, clamp, clip and block arithmetic.
//
// The constructor emits what is the same for the whole tile, reciprocals too, so locating an element takes no
// division by a run-time value. Most tiles are planes: rows or columns at a fixed stride. Lowerings give
// those a fast path, and go element by element otherwise.
#pragma once

#include <optional>
#include <vector>

#include "compiler/lower/cmat/layout.h"

namespace tessera::cmat {

struct TensorElement {
  // Its enable is false if the element is clipped or outside. For a block load, the block's address.
  ir::Address address;
  // A load keeps the old element.
  ir::Value is_clipped = nullptr;
  // A load gives the clamp value.
  ir::Value is_outside = nullptr;
  // For each dimension of a tensor: the block's coordinate, and the element's within the block.
  ir::Values block, within;
};

// A tile as lines, each contiguous in memory: its rows if it is row-major, else its columns.
struct Plane {
  ir::Major major = ir::Major::row;
  uint32_t lines = 0;
  uint32_t line_length = 0;  // in elements

  // Whether the rest of this is true. It is uniform, and often a constant.
  ir::Value holds = nullptr;
  // Of the first element; for a block load, of its block.
  ir::Address address;
  ir::Value stride = nullptr;  // bytes between lines
  // The first so many lines, and elements of a line, are in the tensor. The others are outside.
  ir::Value lines_inside = nullptr;
  ir::Value length_inside = nullptr;
  // A block load's first element's coordinate along its line. Lines are then one block thick.
  ir::Value line_origin = nullptr;

  Coordinates coordinates(ir::Value line, ir::Value along) const {
    return major == ir::Major::row ? Coordinates{line, along} : Coordinates{along, line};
  }
};

class Tensor {
 public:
  // `access` is a cmat_load, cmat_store, cmat_load_tensor, cmat_load_blocks or cmat_store_tensor.
  Tensor(ir::Builder& b, const ir::Instr* access);

  const ir::Instr* access() const { return access_; }
  ir::Type type() const { return type_; }
  // Whether a load can keep elements of its `matrix` operand.
  bool may_clip() const { return !is_unclipped_->equals(1); }
  // What elements outside the tensor read as.
  ir::Value clamp_value() const;

  TensorElement locate(Coordinates at) const;
  // The element's value, decoded if this is a block load. `kept` is the old one; null unless may_clip().
  ir::Value load(const TensorElement& element, ir::Value kept) const;
  void store(const TensorElement& element, ir::Value value) const;

  // Nothing if the tile can never be one.
  const std::optional<Plane>& plane() const { return plane_; }
  // Of the element at the sum of two positions, each as (line, place along it), where the plane holds. The
  // address is enabled if the element is inside.
  ir::Address address_in_plane(Coordinates at, Position step) const;
  ir::Value is_inside_plane(Coordinates at, Position step) const;
  // Whether the plane holds with every element inside the tensor.
  ir::Value is_whole() const;
  // Whether the part inside the tensor ends before the address's limit, so that it needs no checks.
  ir::Value is_in_bounds() const;
  // Whether the shader's arithmetic shows the stride to be a multiple of 16 bytes.
  bool has_aligned_stride() const;
  // Whether each line starts at a multiple of `bytes`.
  ir::Value is_aligned(uint32_t bytes) const;
  // Whether Vulkan's rules promise that: they align a cmat_load's or cmat_store's lines to their own size, up
  // to 16 bytes. A constant stride that breaks them is believed over them.
  bool is_aligned_by_contract(uint32_t bytes) const;
  // `count` neighbours along a line, where the plane holds, all are inside, and `along` and the line's origin
  // are multiples of `count`. It must divide the block size. They share one address and one block
  // coordinate, so decoding them shares all that the block has in common.
  std::vector<TensorElement> locate_run(ir::Value line, ir::Value along, uint32_t count) const;

 private:
  // Divides by a value that is fixed for the tile.
  struct Divisor {
    ir::Value value = nullptr;
    ir::Value reciprocal = nullptr;  // null for a constant
  };
  struct Dimension {
    ir::Value size, stride, origin;
    Divisor span, block, period;
  };
  struct ViewDimension {
    Divisor size;
    ir::Value stride;
  };

  Divisor divisor(ir::Value value) const;
  // Returns the remainder, and leaves the quotient in `number`.
  ir::Value take_digit(ir::Value& number, const Divisor& radix) const;

  void read_tensor();
  void read_view();
  void find_plane();
  bool drops_outside() const;
  ir::Values span_coordinates(Coordinates at) const;
  ir::Value clamp(const Dimension& dimension, ir::Value coordinate) const;
  void place(TensorElement& element, const ir::Values& coordinates) const;

  ir::Builder& b_;
  const ir::Instr* access_;
  ir::Type type_;
  // Empty for a cmat_load or a cmat_store.
  std::vector<Dimension> dimensions_;
  std::vector<ViewDimension> view_;
  ir::Values clip_;
  ir::Value is_unclipped_;
  // Whether the row alone, and the column alone, is one dimension's coordinate.
  ir::Value is_separable_;
  unsigned row_dimension_ = 0, column_dimension_ = 0;
  std::optional<Plane> plane_;
  // Bytes from the access's own address.
  ir::Value plane_start_ = nullptr;
};

// Whether a Tensor can be made of it.
bool is_matrix_access(const ir::Instr* instr);
// What Tensor will find, without emitting anything: the plane's order if there can be one, and may_clip().
std::optional<ir::Major> major_of(const ir::Instr* access);
bool may_clip(const ir::Instr* access);
// The dimension of the tensor that the matrix's rows, or its columns, count along in a plane.
unsigned row_dimension(const ir::Instr* access);
unsigned column_dimension(const ir::Instr* access);

// Logic that emits nothing where an operand is a constant.
ir::Value both(ir::Builder& b, ir::Value first, ir::Value second);
// Emits only the arm that a constant condition takes.
ir::Values choose(ir::Builder& b, ir::Value condition, FunctionRef<ir::Values()> then,
                  FunctionRef<ir::Values()> otherwise);

}  // namespace tessera::cmat
