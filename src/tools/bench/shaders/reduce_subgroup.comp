// Sums 2048 values in each workgroup, with subgroup operations.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, float, x);
OUTPUT(1, float, sums);
#include "workgroup_reduce.glsl"

void main() {
  float sum = 0.0;
  for (uint i = gl_LocalInvocationID.x; i < 2048; i += 256) sum += x[gl_WorkGroupID.x * 2048 + i];
  sum = workgroup_sum(sum);
  if (gl_LocalInvocationID.x == 0) sums[gl_WorkGroupID.x] = sum;
}
