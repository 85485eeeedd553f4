unit_sources = files(
  'analysis_test.cpp',
  'backend_test.cpp',
  'float_formats_test.cpp',
  'interpreter_test.cpp',
  'ir_text_test.cpp',
  'kernel_cache_test.cpp',
  'settings_test.cpp',
  'sm90_encoding_test.cpp',
  'sm90_pipeline_test.cpp',
  'sm90_hazards_test.cpp',
  'thread_pool_test.cpp',
  'x86_encoding_test.cpp',
  'x86_selection_test.cpp',
)

test('unit', executable('unit', unit_sources, include_directories: test_includes, cpp_pch: test_pch,
  dependencies: [device, kernel_cache, gtest]), protocol: 'gtest', timeout: 600)
