// Workgroup-scope matrices: tensors, block loads, reductions and per-element functions.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Inputs { uint count; float16_t halves[]; };
layout(binding = 1) buffer Outputs { float results[]; };
layout(buffer_reference, buffer_reference_align = 2) buffer Block { float16_t scale; int8_t values[8]; };
#define MATRIX(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>

float16_t decode(const in Block block, const in uint which[2], const in uint within[2]) {
  return block.scale * float16_t(block.values[within[1]]);
}
float larger(const in float x, const in float y) { return max(x, y); }
float shift(const in uint row, const in uint column, const in float x, const in float most) {
  return row < column ? x - most : 0;
}

void main() {
  tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> plain = createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
  plain = setTensorLayoutDimensionNV(plain, count, 64);
  tensorLayoutNV<2> blocks = setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 8), 64, count);
  tensorViewNV<2, false, 1, 0> turned = createTensorViewNV(2, false, 1, 0);
  MATRIX(float, 64, 32, Accumulator) sum = MATRIX(float, 64, 32, Accumulator)(0), most;
  for (uint k = 0; k < count; k += 16) {
    MATRIX(float16_t, 64, 16, A) a;
    MATRIX(float16_t, 16, 32, B) b;
    coopMatLoadTensorNV(a, halves, 0, sliceTensorLayoutNV(blocks, 0, 64, k, 16), decode);
    coopMatLoadTensorNV(b, halves, 8, sliceTensorLayoutNV(plain, 0, 32, k, 16), turned);
    sum = coopMatMulAdd(a, b, sum);
  }
  coopMatReduceNV(most, sum, gl_CooperativeMatrixReduceRowNV, larger);
  coopMatPerElementNV(sum, sum, shift, most);
  coopMatStoreTensorNV(sum, results, 0, plain);
}
