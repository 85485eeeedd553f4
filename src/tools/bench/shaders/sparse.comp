// Multiplies a vector by a sparse matrix, an invocation to each row.
#version 460
#include "common.glsl"

layout(local_size_x = 128) in;
INPUT(0, uint, row_starts);
INPUT(1, uint, columns);
INPUT(2, float, values);
INPUT(3, float, x);
OUTPUT(4, float, result);

void main() {
  uint row = gl_GlobalInvocationID.x;
  float sum = 0.0;
  for (uint i = row_starts[row]; i < row_starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  result[row] = sum;
}
