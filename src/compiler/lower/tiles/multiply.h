// The register-blocked multiply: a row of B in vectors, each element of A broadcast.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

// The instruction that a multiply is made of, and the formats that it wants its operands in.
struct Method {
  ir::Op op;
  Format a, b;
};

Method choose_method(const Capabilities& caps, const ir::Instr* muladd);

struct Product {
  const ir::Instr* muladd;
  Method method;
  Tile a, b, result;
  // C's elements. It may read the result's tile.
  Elements addend;
};

void multiply(TileBuilder& tiles, const Capabilities& caps, const Product& product);

}  // namespace tessera::tiles
