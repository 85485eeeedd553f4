compiler_sources += files(
  'ballots.cpp',
  'scans.cpp',
  'shuffles.cpp',
  'subgroups.cpp',
)
