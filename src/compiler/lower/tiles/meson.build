compiler_sources += files(
  'lower_to_tiles.cpp',
  'multiply.cpp',
  'plan.cpp',
  'reduce.cpp',
  'storage.cpp',
  'tile.cpp',
  'transfer.cpp',
)
