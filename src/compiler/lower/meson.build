compiler_sources += files(
  'arguments.cpp',
  'memory.cpp',
)
subdir('cmat')
