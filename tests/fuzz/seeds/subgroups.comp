// Subgroup operations under divergence.
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 70) in;
layout(binding = 0) buffer Data { uint words[]; };

void main() {
  uint x = words[gl_GlobalInvocationID.x];
  while (subgroupAny(x > gl_SubgroupID)) {
    if (subgroupElect()) break;
    uvec4 odd = subgroupBallot((x & 1) != 0) & gl_SubgroupLtMask;
    if (subgroupInverseBallot(odd)) x = subgroupRotate(x, 3) + uint(subgroupExclusiveAdd(float(x)));
    x -= subgroupBallotBitCount(odd) + subgroupClusteredMax(x, 4) + uint(subgroupAllEqual(vec2(x, 1)));
  }
  subgroupBarrier();
  words[x] = uint(subgroupShuffle(double(x), x)) ^ subgroupQuadSwapVertical(x) ^ uint(subgroupInclusiveOr(x == 2));
}
