// A block of kBlockRows x kBlockColumns sums, which one subgroup holds as an array of matrices.
const uint kRows = kBlockRows / kM, kColumns = kBlockColumns / kN;
const int kRowMajor = gl_CooperativeMatrixLayoutRowMajor;

MATRIX_A(gl_ScopeSubgroup) a_parts[kRows];
MATRIX_B(gl_ScopeSubgroup) b_parts[kColumns];
MATRIX_C(gl_ScopeSubgroup) sums[kRows][kColumns];

void clear_block() {
  [[unroll]] for (uint i = 0; i < kRows; ++i) {
    [[unroll]] for (uint j = 0; j < kColumns; ++j) sums[i][j] = MATRIX_C(gl_ScopeSubgroup)(0);
  }
}

void multiply_parts() {
  [[unroll]] for (uint i = 0; i < kRows; ++i) {
    [[unroll]] for (uint j = 0; j < kColumns; ++j) sums[i][j] = coopMatMulAdd(a_parts[i], b_parts[j], sums[i][j]);
  }
}

void store_block(uint row, uint column) {
  [[unroll]] for (uint i = 0; i < kRows; ++i) {
    [[unroll]] for (uint j = 0; j < kColumns; ++j) {
      coopMatStore(sums[i][j], c, (row + i * kM) * side + column + j * kN, side, kRowMajor);
    }
  }
}
