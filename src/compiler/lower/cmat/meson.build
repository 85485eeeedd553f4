compiler_sources += files(
  'layout.cpp',
  'shapes.cpp',
  'tensor.cpp',
)
