// Reductions of a matrix with the shader's own function.
#pragma once

#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

// `result` may be the tile that `elements` reads.
void reduce(TileBuilder& tiles, const ir::Instr* reduction, Elements elements, const Tile& result);

}  // namespace tessera::tiles
