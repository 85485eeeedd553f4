// Texel formats: which we have, and what can be done with each.
#pragma once

#include <array>

#include "tessera/image.h"
#include "vulkan/api.h"

namespace tessera::vulkan {

// Throws if we don't have it.
const TexelFormat& texel_format(VkFormat format);

// The colour as a texel, repeated to fill four words.
std::array<uint32_t, 4> pack_texels(const TexelFormat& format, const VkClearColorValue& color);

}  // namespace tessera::vulkan
