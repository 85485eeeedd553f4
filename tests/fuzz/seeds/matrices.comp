// Subgroup-scope cooperative matrices, in arrays and through shared memory.
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Inputs { uint count; float16_t halves[]; };
layout(binding = 1) buffer Outputs { uvec4 results[]; };
shared float16_t tile[512];
#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>

void main() {
  MATRIX(float, Accumulator) sums[2] = {MATRIX(float, Accumulator)(0), MATRIX(float, Accumulator)(1)};
  for (uint k = 0; k < count; ++k) {
    MATRIX(float16_t, A) a;
    MATRIX(float16_t, B) b;
    tile[gl_LocalInvocationIndex] = halves[k];
    barrier();
    coopMatLoad(a, halves, 16 * k, count, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, tile, 0, 32, gl_CooperativeMatrixLayoutColumnMajor);
    sums[k & 1] = coopMatMulAdd(a, -b, sums[k & 1]);
  }
  for (int i = 0; i < sums[0].length(); ++i) sums[0][i] += float(i);
  coopMatStore(MATRIX(float16_t, Accumulator)(sums[0] * 2.0 + sums[1]), results, 0, 2, gl_CooperativeMatrixLayoutRowMajor);
}
