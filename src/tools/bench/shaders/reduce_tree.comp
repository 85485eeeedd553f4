// Sums 512 values in each workgroup, by halving in shared memory.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, float, x);
OUTPUT(1, float, sums);
shared float partial[256];

void main() {
  uint local = gl_LocalInvocationID.x, i = gl_WorkGroupID.x * 512 + local;
  partial[local] = x[i] + x[i + 256];
  barrier();
  for (uint width = 128; width > 0; width >>= 1) {
    if (local < width) partial[local] += partial[local + width];
    barrier();
  }
  if (local == 0) sums[gl_WorkGroupID.x] = partial[0];
}
