compiler_sources += files(
  'cooperative.cpp',
  'machine.cpp',
  'matrix.cpp',
  'memory.cpp',
  'simd.cpp',
  'subgroup.cpp',
  'tensor.cpp',
)
