// Gives each stored matrix a tile. It is register allocation with as many registers as it takes: values that
// are never live together share a tile, first those that would otherwise be copied.
#pragma once

#include <vector>

#include "compiler/capabilities.h"
#include "compiler/lower/tiles/plan.h"
#include "compiler/lower/tiles/tile.h"

namespace tessera::tiles {

struct Slot {
  ir::Type type;
  Format format;
  // Its values live and die within one collective, so all subgroups can take turns with one tile.
  bool is_transient = false;

  bool operator==(const Slot&) const = default;
};

struct Storage {
  std::vector<Slot> slots;
  ir::ValueMap<uint32_t> slot_of;
};

Storage assign_storage(const ir::Shader& shader, const Plan& plan, const Capabilities& caps);

}  // namespace tessera::tiles
