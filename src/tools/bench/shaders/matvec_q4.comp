// Multiplies a vector by a matrix of 4-bit weights, eight to a word, with a scale for each 32.
#version 460
#include "common.glsl"

layout(local_size_x = 32) in;
layout(push_constant) uniform Push { uint columns; };
INPUT(0, uint, words);
INPUT(1, float16_t, scales);
INPUT(2, vec4, x);
OUTPUT(3, float, result);
#include "workgroup_reduce.glsl"

vec4 decode(uint bits) { return vec4(uvec4(bits, bits >> 4, bits >> 8, bits >> 12) & 15) - 8.0; }

void main() {
  uint row_words = columns / 8;
  float sum = 0.0;
  for (uint i = gl_LocalInvocationID.x; i < row_words; i += 32) {
    uint word = gl_WorkGroupID.x * row_words + i, bits = words[word];
    sum += float(scales[word / 4]) * (dot(decode(bits), x[2 * i]) + dot(decode(bits >> 16), x[2 * i + 1]));
  }
  sum = workgroup_sum(sum);
  if (gl_LocalInvocationID.x == 0) result[gl_WorkGroupID.x] = sum;
}
