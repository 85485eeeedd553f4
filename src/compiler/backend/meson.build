compiler_sources += files(
  'machine.cpp',
)
