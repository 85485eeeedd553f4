// A matrix in memory, and the loops that fill one. They run on all lanes of a collective.
#pragma once

#include <optional>

#include "compiler/ir/builder.h"
#include "compiler/lower/cmat/layout.h"

namespace tessera::tiles {

using cmat::Coordinates;

// How elements are kept: as they are, or as a multiply wants them.
struct Format {
  Scalar stored = Scalar::none;
  // An integer is widened with its sign.
  bool is_signed = false;
  // A signed byte has 128 added, for a dot product that takes one unsigned operand.
  bool is_biased = false;
  // So many rows share each word.
  uint8_t interleave = 1;
  // The matrix has one value for each row, and the tile is one row of those.
  bool is_per_row = false;

  bool operator==(const Format&) const = default;
};

// Row-major, and padded both ways to whole vectors, so that no access to it needs a mask.
struct Tile {
  ir::Address address;
  uint32_t rows = 0;
  uint32_t columns = 0;
  Format format;
  uint32_t pitch = 0;
  uint32_t bytes = 0;

  // The same memory as a tile of words: its interleaved rows, or else neighbours in a row, packed.
  Tile words() const;
};

// Lanes that hold neighbouring elements of a line.
struct Run {
  ir::Value line;
  ir::Value along;      // each lane's place in the line
  ir::Value is_inside;  // false in the padding
  // The first lane's place is the sum of these.
  ir::Value group_start;
  uint32_t in_group;
};

// The elements of a matrix, stored or not.
using Elements = FunctionRef<ir::Value(Coordinates)>;

Coordinates coordinates(ir::Major major, const Run& run);

// What one iteration of a loop over runs visits, in straight-line code: at least one vector.
struct Patch {
  uint32_t lines = 1;
  uint32_t length = 0;
};

class TileBuilder {
 public:
  TileBuilder(ir::Builder& builder, uint32_t lane_count) : b(builder), lanes(lane_count) {}

  ir::Builder& b;
  const uint32_t lanes;

  // Without an address. The columns are padded to a multiple of `packing` vectors.
  Tile shape(uint32_t rows, uint32_t columns, Format format, uint32_t packing = 1) const;
  // Places a tile in the scratch memory that all operations share, until release_scratch().
  Tile in_scratch(Tile tile);
  void release_scratch() { scratch_used_ = 0; }

  // Of the stored type.
  ir::Value read(const Tile& tile, Coordinates at);
  void write(const Tile& tile, Coordinates at, ir::Value value, ir::Value enable = nullptr);
  // Reads so many rows down and columns across from `at`, which then costs only a displacement.
  ir::Value read(const Tile& tile, Coordinates at, uint32_t down, uint32_t across);

  // for (i = 0; i < end; i += step), without a loop if once is enough.
  void repeat(uint32_t end, uint32_t step, FunctionRef<void(ir::Value)> body);
  ir::Values repeat(uint32_t end, uint32_t step, ir::ValueSpan initial,
                    FunctionRef<ir::Values(ir::Value, ir::ValueSpan)> body);
  void for_each_run(uint32_t lines, uint32_t length, FunctionRef<void(const Run&)> visit, Patch patch = {});

  // For loops whose body is so cheap that their own overhead would show.
  Patch wide_patch(uint32_t lines, uint32_t length) const;

  // Fills a tile of any format. `write` gets a tile with a row for each of its rows, or each of its columns.
  void fill(const Tile& tile, ir::Major major, FunctionRef<void(const Tile& lines)> write);
  void write_lines(const Tile& lines, FunctionRef<ir::Value(const Run&)> read, Patch patch = {});
  // With Major::column, the tile becomes the transpose of the elements.
  void fill_from(const Tile& tile, ir::Major major, Elements elements);
  void transpose(const Tile& from, const Tile& to);
  // In each square of 2 × 2 blocks of lanes in two vectors, swaps the upper right block with the lower left.
  void swap_across_diagonal(ir::Value& upper, ir::Value& lower, uint32_t block);

  // A sum or a product that stays within a tile.
  ir::Value add(ir::Value a, ir::Operand c);
  ir::Value scale(ir::Value a, uint32_t factor);

 private:
  ir::Address address(const Tile& tile, Coordinates at);
  ir::Value encode(Format format, ir::Value element);
  void interleave(const Tile& from, const Tile& to);

  std::optional<uint32_t> scratch_;
  uint32_t scratch_used_ = 0;
};

}  // namespace tessera::tiles
