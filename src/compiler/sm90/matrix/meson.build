compiler_sources += files(
  'fragments.cpp',
  'lookahead.cpp',
  'lower.cpp',
  'order.cpp',
  'pipeline.cpp',
  'stage.cpp',
  'tile.cpp',
  'unaligned.cpp',
  'widen.cpp',
)
