compiler_sources += files(
  'lower_to_tiles.cpp',
  'multiply.cpp',
  'plan.cpp',
  'reduce.cpp',
  'row_values.cpp',
  'storage.cpp',
  'tile.cpp',
  'transfer.cpp',
)
