compiler_sources += files(
  'accumulators.cpp',
  'addresses.cpp',
  'checker.cpp',
  'checks.cpp',
  'convergence.cpp',
  'races.cpp',
)
