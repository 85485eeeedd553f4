// Scales each row of halves by its root mean square, and by a weight for each column.
#version 460
#include "common.glsl"

layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint columns; };
INPUT(0, f16vec2, x);
INPUT(1, f16vec2, weights);
OUTPUT(2, f16vec2, result);
#include "workgroup_reduce.glsl"

void main() {
  uint pairs = columns / 2, first = gl_WorkGroupID.x * pairs;
  float squares = 0.0;
  for (uint i = gl_LocalInvocationID.x; i < pairs; i += 64) {
    vec2 pair = vec2(x[first + i]);
    squares += dot(pair, pair);
  }
  float16_t scale = float16_t(inversesqrt(workgroup_sum(squares) / columns));
  for (uint i = gl_LocalInvocationID.x; i < pairs; i += 64) result[first + i] = x[first + i] * scale * weights[i];
}
