// A loop that each invocation leaves in its own time. `precise` lets the counts be checked exactly.
#version 460
#include "common.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant) uniform Push { uint side; float pixel; };
OUTPUT(0, uint, counts);

void main() {
  precise vec2 c = vec2(gl_GlobalInvocationID.xy) * pixel - vec2(2.0, 1.25);
  precise vec2 z = vec2(0.0);
  uint count = 0;
  for (; count < 128; ++count) {
    precise float norm = z.x * z.x + z.y * z.y;
    if (norm > 4.0) break;
    z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
  }
  counts[gl_GlobalInvocationID.y * side + gl_GlobalInvocationID.x] = count;
}
