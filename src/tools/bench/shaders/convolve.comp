// Sharpens a storage image with a 3x3 filter.
#version 460
#include "common.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0, rgba8) readonly uniform image2D source;
layout(binding = 1, rgba8) writeonly uniform image2D result;

void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = imageSize(source) - 1;
  vec4 sum = vec4(0.0);
  for (int y = -1; y <= 1; ++y) {
    for (int x = -1; x <= 1; ++x) {
      sum += imageLoad(source, clamp(at + ivec2(x, y), ivec2(0), last)) * (x == 0 && y == 0 ? 1.5 : -0.0625);
    }
  }
  imageStore(result, at, sum);
}
