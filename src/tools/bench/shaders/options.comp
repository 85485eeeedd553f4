// Prices call options (Black and Scholes): logarithms, exponentials and square roots.
#version 460
#include "common.glsl"

layout(local_size_x = 128) in;
layout(push_constant) uniform Push { float rate; float volatility; };
INPUT(0, float, spots);
INPUT(1, float, strikes);
INPUT(2, float, terms);
OUTPUT(3, float, prices);

// Abramowitz and Stegun, 26.2.17.
float normal_distribution(float x) {
  float t = 1.0 / (1.0 + 0.2316419 * abs(x));
  float series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  float tail = 0.39894228 * exp(-0.5 * x * x) * series;
  return x > 0.0 ? 1.0 - tail : tail;
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  float spread = volatility * sqrt(terms[i]);
  float d = (log(spots[i] / strikes[i]) + rate * terms[i]) / spread + 0.5 * spread;
  prices[i] = spots[i] * normal_distribution(d) - strikes[i] * exp(-rate * terms[i]) * normal_distribution(d - spread);
}
