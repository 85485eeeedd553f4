// Filtering, as the Vulkan specification's "Sampling" chapter gives it. The sampler's state is read at run
// time.
#pragma once

#include "compiler/ir/builder.h"

namespace tessera::images {

// Four channels of this type, f32 or i32, for an image_sample.
ir::Values sample(ir::Builder& b, const ir::Instr* instr, Scalar channel);

}  // namespace tessera::images
