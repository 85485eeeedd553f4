// Reductions of a matrix.
#pragma once

#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

// With the shader's own function. `result` may be the tile that `elements` reads.
void reduce(TileBuilder& tiles, const ir::Instr* reduction, Elements elements, const Tile& result);

// Gives `take` the sums of a vector's worth of rows at a time, in f32, with each lane's row.
void sum_rows(TileBuilder& tiles, ir::Type type, Elements elements,
              FunctionRef<void(ir::Value rows, ir::Value sums)> take);

}  // namespace tessera::tiles
