// A matrix multiply in which eight subgroups share 128x128 tiles, staged through shared memory.
#version 460
#include "common.glsl"
#include "matrices.glsl"

const uint kBlockRows = 64, kBlockColumns = 32;
#include "subgroup_block.glsl"

// Tiles are copied in chunks of 16 bytes, and each row is padded with one to spread it over the banks.
const uint kTile = 128, kDepth = 32, kChunk = 16 / ELEMENT_BYTES;
const uint kAChunks = kDepth / kChunk, kAStride = kAChunks + 1;
const uint kBChunks = kTile / kChunk, kBStride = kBChunks + 1;

INPUT(0, uvec4, a);
INPUT(1, uvec4, b);
shared uvec4 a_tile[kTile * kAStride], b_tile[kDepth * kBStride];

void stage(uvec2 corner, uint start) {
  for (uint i = gl_LocalInvocationID.x; i < kTile * kAChunks; i += gl_WorkGroupSize.x) {
    uint row = i / kAChunks, chunk = i % kAChunks;
    a_tile[row * kAStride + chunk] = a[((corner.y + row) * side + start) / kChunk + chunk];
  }
  for (uint i = gl_LocalInvocationID.x; i < kDepth * kBChunks; i += gl_WorkGroupSize.x) {
    uint row = i / kBChunks, chunk = i % kBChunks;
    b_tile[row * kBStride + chunk] = b[((start + row) * side + corner.x) / kChunk + chunk];
  }
}

void main() {
  uvec2 corner = gl_WorkGroupID.xy * kTile;
  uint row = gl_SubgroupID / 4 * kBlockRows, column = gl_SubgroupID % 4 * kBlockColumns;
  clear_block();
  for (uint start = 0; start < side; start += kDepth) {
    stage(corner, start);
    barrier();
    [[unroll]] for (uint k = 0; k < kDepth; k += kK) {
      [[unroll]] for (uint i = 0; i < kRows; ++i) {
        coopMatLoad(a_parts[i], a_tile, (row + i * kM) * kAStride + k / kChunk, kAStride, kRowMajor);
      }
      [[unroll]] for (uint j = 0; j < kColumns; ++j) {
        coopMatLoad(b_parts[j], b_tile, k * kBStride + (column + j * kN) / kChunk, kBStride, kRowMajor);
      }
      multiply_parts();
    }
    barrier();
  }
  store_block(corner.y + row, corner.x + column);
}
