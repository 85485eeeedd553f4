// Atomics whose lanes agree on the address, as one atomic of their combined values.
#pragma once

#include <span>

#include "compiler/capabilities.h"
#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

bool can_combine_atomic(const Capabilities& caps, const ir::Instr* instr, bool is_used);

// `operands[i]` are the atomic's in slice i. Returns each slice's old values.
ir::Values combine_atomic(LaneBuilder& b, const ir::Instr* atomic, std::span<const ir::Values> operands);

}  // namespace tessera::simd
