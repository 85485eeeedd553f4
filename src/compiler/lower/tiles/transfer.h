// Matrix loads and stores: between a tile and the shader's memory.
#pragma once

#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

// `kept` is what clipped elements stay.
void load(TileBuilder& tiles, const ir::Instr* access, const Tile& destination, Elements kept);
// `stored` is the matrix's tile, if it has one.
void store(TileBuilder& tiles, const ir::Instr* access, Elements elements, const Tile* stored);

}  // namespace tessera::tiles
