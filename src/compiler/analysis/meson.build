compiler_sources += files(
  'lane_shape.cpp',
  'uniformity.cpp',
  'value_ranges.cpp',
)
