// The softmax of each row, in three passes.
#version 460
#include "common.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Push { uint columns; };
INPUT(0, float, x);
OUTPUT(1, float, result);
#include "workgroup_reduce.glsl"

void main() {
  uint first = gl_WorkGroupID.x * columns + gl_LocalInvocationID.x, end = (gl_WorkGroupID.x + 1) * columns;
  float largest = -1e30, sum = 0.0;
  for (uint i = first; i < end; i += 128) largest = max(largest, x[i]);
  largest = workgroup_max(largest);
  for (uint i = first; i < end; i += 128) sum += exp(x[i] - largest);
  sum = workgroup_sum(sum);
  for (uint i = first; i < end; i += 128) result[i] = exp(x[i] - largest) / sum;
}
