// Updates an array of structs.
#version 460
#include "common.glsl"

struct Particle {
  vec3 position;
  float age;
  vec3 velocity;
  float drag;
};

layout(local_size_x = 64) in;
layout(push_constant) uniform Push { float time_step; };
INPUT(0, Particle, before);
OUTPUT(1, Particle, after);

void main() {
  Particle particle = before[gl_GlobalInvocationID.x];
  particle.position += particle.velocity * time_step;
  particle.age += time_step;
  if (particle.drag > 0.0) particle.velocity *= 1.0 - particle.drag;
  after[gl_GlobalInvocationID.x] = particle;
}
