// Reads with a stride that is known only at run time.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint stride; };
INPUT(0, float, x);
OUTPUT(1, float, result);

void main() {
  uint i = gl_GlobalInvocationID.x;
  result[i] = x[i * stride] - x[i * stride + stride - 1];
}
