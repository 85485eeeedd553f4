// The textbook matrix multiply: 16x16 tiles, an element to each invocation.
#version 460
#include "common.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant) uniform Push { uint side; };
INPUT(0, float, a);
INPUT(1, float, b);
OUTPUT(2, float, c);
shared float a_tile[16][16], b_tile[16][16];

void main() {
  uvec2 local = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
  float sum = 0.0;
  for (uint start = 0; start < side; start += 16) {
    a_tile[local.y][local.x] = a[at.y * side + start + local.x];
    b_tile[local.y][local.x] = b[(start + local.y) * side + at.x];
    barrier();
    for (uint k = 0; k < 16; ++k) sum += a_tile[local.y][k] * b_tile[k][local.x];
    barrier();
  }
  c[at.y * side + at.x] = sum;
}
