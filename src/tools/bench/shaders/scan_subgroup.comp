// An inclusive scan of 256 values, with subgroup operations.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, uint, x);
OUTPUT(1, uint, result);
shared uint totals[64];

void main() {
  uint i = gl_WorkGroupID.x * 256 + gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
  uint sum = subgroupInclusiveAdd(x[i]);
  if (gl_SubgroupInvocationID == gl_SubgroupSize - 1) totals[gl_SubgroupID] = sum;
  barrier();
  for (uint subgroup = 0; subgroup < gl_SubgroupID; ++subgroup) sum += totals[subgroup];
  result[i] = sum;
}
