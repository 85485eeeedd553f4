compiler_sources += files(
  'arguments.cpp',
  'atomics.cpp',
  'matrices.cpp',
  'emulation.cpp',
  'memory.cpp',
  'prints.cpp',
)
subdir('alu')
subdir('subgroups')
subdir('checks')
subdir('cmat')
subdir('images')
subdir('tiles')
