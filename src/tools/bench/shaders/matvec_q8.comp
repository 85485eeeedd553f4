// Multiplies a vector by a matrix of 8-bit weights in scaled blocks, a workgroup to each row.
#version 460
#include "common.glsl"

struct Block {
  float16_t scale;
  int8_t weights[32];
};

layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint columns; };
INPUT(0, Block, blocks);
INPUT(1, float, x);
OUTPUT(2, float, result);
#include "workgroup_reduce.glsl"

void main() {
  float sum = 0.0;
  for (uint column = gl_LocalInvocationID.x; column < columns; column += 64) {
    uint block = (gl_WorkGroupID.x * columns + column) / 32;
    sum += float(blocks[block].scale) * float(blocks[block].weights[column % 32]) * x[column];
  }
  sum = workgroup_sum(sum);
  if (gl_LocalInvocationID.x == 0) result[gl_WorkGroupID.x] = sum;
}
