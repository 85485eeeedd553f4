compiler_sources += files(
  'layout.cpp',
  'prepare.cpp',
  'shapes.cpp',
  'slice_exchange.cpp',
  'slice_memory.cpp',
  'slices.cpp',
  'tensor.cpp',
)
