// Appends the values that pass a test to a list, through one atomic counter.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint threshold; };
INPUT(0, uint, x);
OUTPUT(1, uint, kept);
OUTPUT(2, uint, count);

void main() {
  uint value = x[gl_GlobalInvocationID.x];
  if (value < threshold) kept[atomicAdd(count[0], 1)] = value;
}
