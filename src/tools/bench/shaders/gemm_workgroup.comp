// The plain workgroup-scope matrix multiply: load A, load B, multiply and add.
#version 460
#include "common.glsl"
#include "matrices.glsl"
#extension GL_NV_cooperative_matrix2 : require

layout(constant_id = 4) const bool kTransposeA = false;
layout(constant_id = 5) const bool kTransposeB = false;
layout(constant_id = 6) const uint kClampMode = gl_CooperativeMatrixClampModeUndefinedNV;

INPUT(0, ELEMENT, a);
INPUT(1, ELEMENT, b);

void main() {
  // Where tiles divide the matrix, tell the compiler that rows are aligned, as tuned shaders do.
  uint stride = kClampMode == gl_CooperativeMatrixClampModeUndefinedNV ? side & ~15u : side;
  tensorLayoutNV<2, kClampMode> square = createTensorLayoutNV(2, kClampMode);
  square = setTensorLayoutStrideNV(setTensorLayoutDimensionNV(square, side, side), stride, 1);
  tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);

  uint row = gl_WorkGroupID.y * kM, column = gl_WorkGroupID.x * kN;
  MATRIX_C(gl_ScopeWorkgroup) sums = MATRIX_C(gl_ScopeWorkgroup)(0);
  for (uint k = 0; k < side; k += kK) {
    MATRIX_A(gl_ScopeWorkgroup) a_tile;
    MATRIX_B(gl_ScopeWorkgroup) b_tile;
    if (kTransposeA) {
      coopMatLoadTensorNV(a_tile, a, 0, sliceTensorLayoutNV(square, k, kK, row, kM), transposed);
    } else {
      coopMatLoadTensorNV(a_tile, a, 0, sliceTensorLayoutNV(square, row, kM, k, kK));
    }
    if (kTransposeB) {
      coopMatLoadTensorNV(b_tile, b, 0, sliceTensorLayoutNV(square, column, kN, k, kK), transposed);
    } else {
      coopMatLoadTensorNV(b_tile, b, 0, sliceTensorLayoutNV(square, k, kK, column, kN));
    }
    sums = coopMatMulAdd(a_tile, b_tile, sums);
  }
  coopMatStoreTensorNV(sums, c, 0, sliceTensorLayoutNV(square, row, kM, column, kN));
}
