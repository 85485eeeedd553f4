// Enlarges an image with a bilinear sampler.
#version 460
#include "common.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) writeonly uniform image2D result;

void main() {
  vec2 position = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(result));
  imageStore(result, ivec2(gl_GlobalInvocationID.xy), textureLod(source, position, 0.0));
}
