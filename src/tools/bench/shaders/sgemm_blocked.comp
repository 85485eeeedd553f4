// A matrix multiply on 64x64 tiles, with 4x4 sums in the registers of each invocation.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint side; };
INPUT(0, float, a);
INPUT(1, float, b);
OUTPUT(2, float, c);
shared float a_tile[16][65], b_tile[16][64];

void main() {
  uint local = gl_LocalInvocationID.x, row = local / 16 * 4, column = local % 16 * 4;
  uvec2 corner = gl_WorkGroupID.xy * 64;
  float sums[16];
  [[unroll]] for (uint i = 0; i < 16; ++i) sums[i] = 0.0;

  for (uint start = 0; start < side; start += 16) {
    for (uint i = local; i < 1024; i += 256) {
      a_tile[i % 16][i / 16] = a[(corner.y + i / 16) * side + start + i % 16];
      b_tile[i / 64][i % 64] = b[(start + i / 64) * side + corner.x + i % 64];
    }
    barrier();
    for (uint k = 0; k < 16; ++k) {
      [[unroll]] for (uint i = 0; i < 16; ++i) sums[i] += a_tile[k][row + i / 4] * b_tile[k][column + i % 4];
    }
    barrier();
  }
  [[unroll]] for (uint i = 0; i < 16; ++i) c[(corner.y + row + i / 4) * side + corner.x + column + i % 4] = sums[i];
}
