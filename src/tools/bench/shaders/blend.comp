// Streams vec4s in a grid-stride loop.
#version 460
#include "common.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Push { uint count; float weight; };
INPUT(0, vec4, x);
INPUT(1, vec4, y);
OUTPUT(2, vec4, result);

void main() {
  uint step = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
  for (uint i = gl_GlobalInvocationID.x; i < count; i += step) {
    result[i] = max(mix(x[i], y[i].wzyx, weight), 0.0);
  }
}
