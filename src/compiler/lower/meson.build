compiler_sources += files(
  'arguments.cpp',
  'atomics.cpp',
  'matrices.cpp',
  'memory.cpp',
)
subdir('alu')
subdir('subgroups')
subdir('cmat')
subdir('images')
subdir('tiles')
