// A bitonic sort of 512 keys in each workgroup.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, uint, unsorted);
OUTPUT(1, uint, sorted);
shared uint keys[512];

void main() {
  uint local = gl_LocalInvocationID.x, first = gl_WorkGroupID.x * 512;
  keys[local] = unsorted[first + local];
  keys[local + 256] = unsorted[first + local + 256];
  barrier();
  for (uint run = 2; run <= 512; run *= 2) {
    for (uint distance = run / 2; distance > 0; distance /= 2) {
      uint low = 2 * local - (local & (distance - 1));
      uint a = keys[low], b = keys[low + distance];
      if ((a > b) == ((low & run) == 0)) {
        keys[low] = b;
        keys[low + distance] = a;
      }
      barrier();
    }
  }
  sorted[first + local] = keys[local];
  sorted[first + local + 256] = keys[local + 256];
}
