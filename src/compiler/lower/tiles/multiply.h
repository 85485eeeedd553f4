// The register-blocked multiply: a row of B in vectors, each element of A broadcast.
#pragma once

#include <vector>

#include "compiler/capabilities.h"
#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

// The instruction that a multiply is made of, and the formats that it wants its operands in.
struct Method {
  ir::Op op;
  Format a, b;
};

Method choose_method(const Capabilities& caps, const ir::Instr* muladd);

// How many multiplies of this result type fill one register block side by side.
uint32_t side_by_side(const Capabilities& caps, ir::Type result);

// result = addend + a[0] * b[0] + a[1] * b[1] + ..., for several results that share `a`.
struct Product {
  struct Output {
    std::vector<Tile> b;
    Tile result;
    ir::Value addend;
  };

  const ir::Instr* muladd;
  Method method;
  std::vector<Tile> a;
  std::vector<Output> outputs;
  // An addend's elements. It may read a result's tile.
  FunctionRef<ir::Value(ir::Value addend, Coordinates)> element;
};

void multiply(TileBuilder& tiles, const Capabilities& caps, const Product& product);

}  // namespace tessera::tiles
