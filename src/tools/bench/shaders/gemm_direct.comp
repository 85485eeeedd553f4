// A matrix multiply in which four subgroups each load a 32x32 block's operands straight from memory.
#version 460
#include "common.glsl"
#include "matrices.glsl"

const uint kBlockRows = 32, kBlockColumns = 32;
#include "subgroup_block.glsl"

INPUT(0, ELEMENT, a);
INPUT(1, ELEMENT, b);

void main() {
  uint row = gl_WorkGroupID.y * 64 + gl_SubgroupID / 2 * kBlockRows;
  uint column = gl_WorkGroupID.x * 64 + gl_SubgroupID % 2 * kBlockColumns;
  clear_block();
  for (uint k = 0; k < side; k += kK) {
    [[unroll]] for (uint i = 0; i < kRows; ++i) coopMatLoad(a_parts[i], a, (row + i * kM) * side + k, side, kRowMajor);
    [[unroll]] for (uint j = 0; j < kColumns; ++j) coopMatLoad(b_parts[j], b, k * side + column + j * kN, side, kRowMajor);
    multiply_parts();
  }
  store_block(row, column);
}
