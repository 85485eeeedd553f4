// An inclusive scan of 256 values in shared memory (Hillis and Steele).
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, uint, x);
OUTPUT(1, uint, result);
shared uint sums[256];

void main() {
  uint local = gl_LocalInvocationID.x;
  sums[local] = x[gl_GlobalInvocationID.x];
  barrier();
  for (uint distance = 1; distance < 256; distance *= 2) {
    uint earlier = local >= distance ? sums[local - distance] : 0;
    barrier();
    sums[local] += earlier;
    barrier();
  }
  result[gl_GlobalInvocationID.x] = sums[local];
}
