// Sums the gravity of all bodies on each, a tile of them at a time.
#version 460
#include "common.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Push { uint count; };
INPUT(0, vec4, bodies);  // position and mass
OUTPUT(1, vec4, accelerations);
shared vec4 tile[128];

void main() {
  vec3 position = bodies[gl_GlobalInvocationID.x].xyz, sum = vec3(0.0);
  for (uint start = 0; start < count; start += 128) {
    tile[gl_LocalInvocationID.x] = bodies[start + gl_LocalInvocationID.x];
    barrier();
    for (uint i = 0; i < 128; ++i) {
      vec3 toward = tile[i].xyz - position;
      float closeness = inversesqrt(dot(toward, toward) + 0.25);
      sum += toward * (tile[i].w * closeness * closeness * closeness);
    }
    barrier();
  }
  accelerations[gl_GlobalInvocationID.x] = vec4(sum, 0.0);
}
