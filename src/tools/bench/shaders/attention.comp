// Attention with a running softmax: an invocation to each query, keys and values in shared tiles.
#version 460
#include "common.glsl"

const uint kHead = 32, kTile = 32;

layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint length; };
INPUT(0, float, queries);
INPUT(1, float, keys);
INPUT(2, float, values);
OUTPUT(3, float, result);
shared float key_tile[kTile * kHead], value_tile[kTile * kHead];

void main() {
  uint row = gl_GlobalInvocationID.x * kHead;
  float query[kHead], sums[kHead], largest = -1e30, total = 0.0;
  [[unroll]] for (uint d = 0; d < kHead; ++d) {
    query[d] = queries[row + d];
    sums[d] = 0.0;
  }
  for (uint start = 0; start < length; start += kTile) {
    for (uint i = gl_LocalInvocationID.x; i < kTile * kHead; i += 64) {
      key_tile[i] = keys[start * kHead + i];
      value_tile[i] = values[start * kHead + i];
    }
    barrier();
    for (uint key = 0; key < kTile; ++key) {
      float score = 0.0;
      [[unroll]] for (uint d = 0; d < kHead; ++d) score += query[d] * key_tile[key * kHead + d];
      float raised = max(largest, score), decay = exp(largest - raised), weight = exp(score - raised);
      [[unroll]] for (uint d = 0; d < kHead; ++d) sums[d] = sums[d] * decay + weight * value_tile[key * kHead + d];
      total = total * decay + weight;
      largest = raised;
    }
    barrier();
  }
  [[unroll]] for (uint d = 0; d < kHead; ++d) result[row + d] = sums[d] / total;
}
