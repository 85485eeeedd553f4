// Reductions over a workgroup, for subgroups of any size. Include it after the workgroup size.
shared float subgroup_results[gl_WorkGroupSize.x];

void publish(float value) {
  barrier();
  if (subgroupElect()) subgroup_results[gl_SubgroupID] = value;
  barrier();
}

float workgroup_sum(float value) {
  publish(subgroupAdd(value));
  float sum = 0.0;
  for (uint i = 0; i < gl_NumSubgroups; ++i) sum += subgroup_results[i];
  return sum;
}

float workgroup_max(float value) {
  publish(subgroupMax(value));
  for (uint i = 0; i < gl_NumSubgroups; ++i) value = max(value, subgroup_results[i]);
  return value;
}
