// Counts the top bytes of 4096 values in shared memory, then adds to the global counts.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, uint, x);
OUTPUT(1, uint, counts);
shared uint bins[256];

void main() {
  uint local = gl_LocalInvocationID.x;
  bins[local] = 0;
  barrier();
  for (uint i = local; i < 4096; i += 256) atomicAdd(bins[x[gl_WorkGroupID.x * 4096 + i] >> 24], 1);
  barrier();
  atomicAdd(counts[local], bins[local]);
}
