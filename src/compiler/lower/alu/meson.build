compiler_sources += files(
  'alu.cpp',
  'conversions.cpp',
  'division.cpp',
  'elementary.cpp',
  'floats.cpp',
  'integers.cpp',
)
