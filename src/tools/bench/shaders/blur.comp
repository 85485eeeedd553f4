// A 5x5 box filter over a tile and its halo in shared memory.
#version 460
#include "common.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant) uniform Push { int side; };
INPUT(0, float, grid);
OUTPUT(1, float, result);
shared float tile[20][20];

void main() {
  ivec2 corner = ivec2(gl_WorkGroupID.xy) * 16 - 2;
  for (uint i = gl_LocalInvocationIndex; i < 400; i += 256) {
    ivec2 at = clamp(corner + ivec2(i % 20, i / 20), 0, side - 1);
    tile[i / 20][i % 20] = grid[at.y * side + at.x];
  }
  barrier();
  float sum = 0.0;
  for (uint y = 0; y < 5; ++y) {
    for (uint x = 0; x < 5; ++x) sum += tile[gl_LocalInvocationID.y + y][gl_LocalInvocationID.x + x];
  }
  result[gl_GlobalInvocationID.y * side + gl_GlobalInvocationID.x] = sum / 25.0;
}
