compiler_sources += files(
  'cooperative.cpp',
  'machine.cpp',
  'matrix.cpp',
  'memory.cpp',
  'subgroup.cpp',
  'tensor.cpp',
)
