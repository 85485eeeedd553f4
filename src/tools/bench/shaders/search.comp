// A binary search: divergent branches on loaded values.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint count; };
INPUT(0, uint, sorted);
INPUT(1, uint, keys);
OUTPUT(2, uint, positions);

void main() {
  uint key = keys[gl_GlobalInvocationID.x], low = 0, high = count;
  while (low < high) {
    uint middle = (low + high) / 2;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  positions[gl_GlobalInvocationID.x] = low;
}
