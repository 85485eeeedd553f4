// A factor of a workgroup's multiply, in shared memory and swizzled as the tensor cores read it.
//
// The tile's lines are cut into panels as wide as the swizzle. A panel holds its piece of every line, one
// after another, with the 16-byte chunks of each permuted so that eight lines' chunks fall into different
// banks.
#pragma once

#include "compiler/lower/cmat/slices.h"

namespace tessera::sm90 {

inline constexpr uint32_t kChunkBytes = 16;
// The swizzle works on address bits, and repeats after this many bytes.
inline constexpr uint32_t kTileAlignment = 1024;
// The bytes along K that one instruction multiplies.
inline constexpr uint32_t kDepthBytes = 32;

struct Tile {
  ir::Type type;
  ir::Major major = ir::Major::row;
  uint32_t swizzle = 0;  // 32, 64 or 128 bytes
  ir::Value start = nullptr;

  // With the widest swizzle that suits a multiply into `accumulator`, and no place yet.
  static Tile of(ir::Type factor, ir::Major major, ir::Type accumulator, uint32_t invocations);
  // The order in which lines run along K; the only one for 8-bit factors.
  static ir::Major along_depth(ir::Type factor) {
    return factor.use == ir::Use::a ? ir::Major::row : ir::Major::column;
  }

  bool is_along_depth() const { return major == along_depth(type); }
  uint32_t element_size() const { return type.bits() / 8; }
  uint32_t lines() const { return major == ir::Major::row ? type.rows : type.columns; }
  uint32_t line_length() const { return type.components() / lines(); }
  uint32_t panel_bytes() const { return lines() * swizzle; }
  // With padding up to the next tile; and the most of that in either order.
  uint32_t bytes() const;
  static uint32_t most_bytes(ir::Type factor);

  // Of the element at the sum of two positions, each as (line, place along it).
  ir::Address address(ir::Builder& b, cmat::Coordinates at, cmat::Position step = {}) const;
  // The two words by which a warpgroup reads from row (of A) or column (of B) `own + first`, at depth `k`.
  ir::Values descriptor(ir::Builder& b, ir::Value own, uint32_t first, uint32_t k) const;
};

// Whether fill_tile starts asynchronous copies for this load, when the tile is a plane.
bool is_copied(const ir::Instr* load, const Tile& tile);

// Does a load into a tile. Copies are left for the caller to commit and wait for; stores are published.
void fill_tile(ir::Builder& b, const Tile& tile, const ir::Instr* load);

void store_tile(ir::Builder& b, const Tile& tile, const cmat::Spread& matrix);
cmat::Slice load_tile(ir::Builder& b, const Tile& tile, const cmat::Layout& layout);

}  // namespace tessera::sm90
