compiler_sources += files(
  'arguments.cpp',
  'memory.cpp',
)
subdir('cmat')
subdir('images')
subdir('tiles')
