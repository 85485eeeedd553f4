// Sums damped harmonics: sines, cosines, powers and a hyperbolic tangent.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, float, phases);
OUTPUT(1, float, result);

void main() {
  float phase = phases[gl_GlobalInvocationID.x], sum = 0.0;
  for (int k = 1; k <= 3; ++k) sum += sin(k * phase) * pow(1.5 + cos(phase), -0.5 * k);
  result[gl_GlobalInvocationID.x] = tanh(sum);
}
