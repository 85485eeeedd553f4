// IR passes that prepare for SM90 selection. Each returns whether it changed anything.
#pragma once

#include "compiler/ir/ir.h"

namespace tessera::sm90 {

// Makes each access's limit part of its `enable`.
bool lower_limits(ir::Shader& shader);

// Spells out f64 division and roots. Afterwards frcp and frsq on f64 are only the hardware's estimates.
bool refine_doubles(ir::Shader& shader);

// Has one lane do the integer atomics that a whole warp aims at one address.
bool combine_atomics(ir::Shader& shader);

// Replaces short ifs that access memory with accesses that are enabled by the condition.
bool predicate_branches(ir::Shader& shader);

// Unrolls small loops that load from memory, whatever their trip count.
bool overlap_iterations(ir::Shader& shader);

// Leaves each loop with one `continue`, last in its region, so that lanes only ever meet at a construct's
// end.
bool merge_continues(ir::Shader& shader);

// Converts narrow bit fields to f32 without the conversion instruction.
bool convert_fields(ir::Shader& shader);

// Does f16 arithmetic on the two halves of a word with one instruction.
bool pair_halves(ir::Shader& shader);

}  // namespace tessera::sm90
