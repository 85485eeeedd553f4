// A five-point stencil, straight from memory.
#version 460
#include "common.glsl"

layout(local_size_x = 16, local_size_y = 16) in;
layout(push_constant) uniform Push { int side; };
INPUT(0, float, grid);
OUTPUT(1, float, result);

void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  int i = at.y * side + at.x;
  if (at.x == 0 || at.y == 0 || at.x == side - 1 || at.y == side - 1) {
    result[i] = grid[i];
    return;
  }
  result[i] = 0.5 * grid[i] + 0.125 * (grid[i - 1] + grid[i + 1] + grid[i - side] + grid[i + side]);
}
