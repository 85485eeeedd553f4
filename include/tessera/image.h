// How a kernel sees images, texel buffers and samplers: as plain memory and these descriptors.
//
// An image is its layers, one after another. A layer is its levels, each starting at a multiple of
// kLevelAlignment. A level is tightly packed rows of texels.
#pragma once

#include <cstdint>

namespace tessera {

inline constexpr uint32_t kLevelAlignment = 16;

enum class Numeric : uint32_t { unorm, snorm, uint, sint, sfloat, srgb, ufloat, shared_exponent };

struct TexelFormat {
  uint32_t bytes;  // 1, 2, 4, 8 or 16
  Numeric numeric;
  // For R, G, B and A. A channel that the format lacks has no bits. None straddles two 32-bit words.
  uint8_t bits[4];
  uint8_t first_bit[4];
};

enum class Swizzle : uint8_t { r, g, b, a, zero, one };

// A null descriptor is all zeros.
struct ImageDescriptor {
  uint64_t address;  // of the view's first layer and level
  uint32_t size;
  uint32_t levels;
  uint32_t extent[3];  // of its first level
  uint32_t layers;     // six for each cube
  TexelFormat format;
  uint32_t layer_pitch;
  Swizzle swizzle[4];  // never names a channel that the format lacks
  uint32_t reserved[2];
};

enum class AddressMode : uint32_t {
  repeat,
  mirrored_repeat,
  clamp_to_edge,
  clamp_to_border,
  mirror_clamp_to_edge
};

// Each flag is 0 or 1.
struct SamplerDescriptor {
  uint32_t magnifies_linearly;
  uint32_t minifies_linearly;
  uint32_t blends_levels;
  uint32_t unnormalized;
  AddressMode address_modes[3];
  uint32_t white_border;
  uint32_t opaque_border;
  float level_bias;
  float min_level;
  float max_level;
};

}  // namespace tessera
