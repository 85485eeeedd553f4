// Streams through two arrays.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint count; float scale; };
INPUT(0, float, x);
INPUT(1, float, y);
OUTPUT(2, float, result);

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < count) result[i] = scale * x[i] + y[i];
}
