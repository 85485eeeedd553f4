// Storage images, texel buffers and sampling.
#version 460
#extension GL_EXT_debug_printf : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform image2DArray layers;
layout(binding = 1, r32ui) uniform uimage3D counts;
layout(binding = 2) uniform sampler2D pictures[2];
layout(binding = 3) uniform isamplerBuffer numbers;

vec4 blur(sampler2D picture, vec2 at) { return textureLodOffset(picture, at, 1.5, ivec2(1, 0)); }

void main() {
  ivec3 at = ivec3(gl_GlobalInvocationID);
  vec2 position = vec2(at.xy) / textureSize(pictures[0], 0);
  vec4 color = blur(pictures[1], position) + texelFetch(numbers, at.x);
  imageStore(layers, at, color + imageLoad(layers, at.yxz));
  if (imageAtomicAdd(counts, at, 1) == 0) debugPrintfEXT("%v2f", position);
}
