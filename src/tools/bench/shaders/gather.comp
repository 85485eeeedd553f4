// Looks up a table at random.
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
INPUT(0, uint, indices);
INPUT(1, float, table);
OUTPUT(2, float, result);

void main() { result[gl_GlobalInvocationID.x] = table[indices[gl_GlobalInvocationID.x]]; }
