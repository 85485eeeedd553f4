#include "compiler/simd/simd.h"

#include "compiler/opt/optimize.h"
#include "compiler/opt/passes.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {

void vectorize(Compilation& c) {
  const uint32_t lanes = c.caps.lanes;
  const uint32_t merged = workgroups_to_merge(c.shader, lanes);
  c.run("assign-lanes", assign_lanes, lanes, merged);
  if (c.run("unroll-row-walks", unroll_row_walks, lanes)) opt::optimize(c);
  c.run("isolate-large-code", isolate_large_code, lanes);
  c.run("interleave-locals", interleave_locals, lanes);
  c.run("split-lanes", split_lanes, lanes);
  c.run("remove-dead-code", opt::remove_dead_code);

  c.run("interleave-slices", interleave_slices, c.caps);
  c.run("speculate-on-shapes", speculate_on_shapes, lanes);
  c.run("predicate", predicate, lanes);
  c.run("fold-lanes", fold_lanes, lanes);
  c.run("simplify", opt::simplify, c.caps);
  c.run("remove-dead-code", opt::remove_dead_code);
  c.run("simplify-control-flow", opt::simplify_control_flow);
  c.run("merge-accesses", merge_accesses, lanes);
  c.run("drop-safe-limits", drop_safe_limits);

  c.run("loop-over-slices", loop_over_slices, c.caps);
  c.run("loop-over-workgroups", loop_over_workgroups, merged);
  c.run("defer-atomics", defer_atomics, c.caps);
  c.run("serialize-atomics", lower_atomics, c.caps);
  c.run("lower-accesses", lower_accesses, c.caps);
  c.run("fold-lanes", fold_lanes, lanes);
  opt::optimize(c);
  c.run("split-sums", split_sums);
  c.run("drop-safe-limits", drop_safe_limits);
  c.run("end-loops-early", end_loops_early);
}

}  // namespace tessera::simd
