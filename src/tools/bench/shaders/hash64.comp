// Eight rounds of the SplitMix64 generator: 64-bit multiplies and shifts.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
OUTPUT(0, uint, hashes);

void main() {
  uint64_t state = gl_GlobalInvocationID.x;
  for (int i = 0; i < 8; ++i) {
    state += 0x9e3779b97f4a7c15ul;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9ul;
    state = (state ^ (state >> 27)) * 0x94d049bb133111ebul;
    state ^= state >> 31;
  }
  hashes[gl_GlobalInvocationID.x] = uint(state >> 32);
}
