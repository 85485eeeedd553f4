// Decides where things live in memory. Each pass returns whether it changed anything.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::lower {

// Turns descriptors, push constants and the dispatch's size into loads from the argument block, and lists
// them in Shader::arguments. A later run adds to the block.
bool arguments(ir::Shader& shader);

// Makes workgroup_id count from 0, as the machine does, by adding the dispatch's base to it.
bool add_dispatch_base(ir::Shader& shader);

// Gives each variable in use its place, after Shader::shared_size or local_size, which it advances.
bool lay_out_variables(ir::Shader& shader);

// The bytes of shared memory that lay_out_variables would end at.
uint64_t shared_bytes(const ir::Shader& shader);
// The same without the gaps between variables, which don't count against the device's limit.
uint64_t declared_shared_bytes(const ir::Shader& shader);

// For a target where a stray access can do no harm outside the device.
enum class RobustBuffers : bool { no, yes };
bool drop_bounds_checks(ir::Shader& shader, RobustBuffers robust_buffers);

}  // namespace tessera::lower
