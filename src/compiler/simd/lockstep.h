// Which group of invocations must run each instruction and construct together.
#pragma once

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::simd {

using analysis::Level;

// Whether it combines or orders the invocations of a subgroup or a workgroup.
bool is_cross_lane(const ir::Instr* instr);

// Whether any code outside collectives depends on a subgroup's invocations running together.
bool couples_subgroups(const ir::Region& region);

// Whether it stands in a region that `unlikely` starts.
bool is_cold(const ir::Instr* instr);

// A construct is at the highest level of anything in it, and a group that is a single slice counts as that.
// A construct that a jump leaves joins the one around it if `may_join` allows it at that level.
ir::ValueMap<Level> find_lockstep(const ir::Shader& shader, uint32_t lanes,
                                  FunctionRef<bool(const ir::Instr*, Level)> may_join);

}  // namespace tessera::simd
