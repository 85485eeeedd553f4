compiler_sources += files(
  'advance_loads.cpp',
  'fragments.cpp',
  'isolate.cpp',
  'lookahead.cpp',
  'lower.cpp',
  'order.cpp',
  'pipeline.cpp',
  'stage.cpp',
  'tile.cpp',
  'unaligned.cpp',
  'widen.cpp',
)
