compiler_sources += files(
  'count_trips.cpp',
  'fold_ranges.cpp',
  'combine_accesses.cpp',
  'fuse_multiply_add.cpp',
  'hoist_invariants.cpp',
  'inline_calls.cpp',
  'loops.cpp',
  'optimize.cpp',
  'promote_variables.cpp',
  'remove_dead_code.cpp',
  'rotate_loops.cpp',
  'scalarize.cpp',
  'simplify.cpp',
  'simplify_control_flow.cpp',
  'unroll_loops.cpp',
)
compiler_sources += custom_target(input: 'algebraic.cpp.mako', output: 'algebraic.cpp', depfile: 'algebraic.d',
  command: render)
