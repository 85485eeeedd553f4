// Transposes a square matrix through padded tiles of shared memory.
#version 460
#include "common.glsl"

layout(local_size_x = 32, local_size_y = 8) in;
layout(push_constant) uniform Push { uint side; };
INPUT(0, float, x);
OUTPUT(1, float, result);
shared float tile[32][33];

void main() {
  uvec2 local = gl_LocalInvocationID.xy, corner = gl_WorkGroupID.xy * 32;
  for (uint row = local.y; row < 32; row += 8) tile[row][local.x] = x[(corner.y + row) * side + corner.x + local.x];
  barrier();
  for (uint row = local.y; row < 32; row += 8) {
    result[(corner.x + row) * side + corner.y + local.x] = tile[local.x][row];
  }
}
