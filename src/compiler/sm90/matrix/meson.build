compiler_sources += files(
  'fragments.cpp',
  'lookahead.cpp',
  'lower.cpp',
  'pipeline.cpp',
  'stage.cpp',
  'tile.cpp',
  'widen.cpp',
)
