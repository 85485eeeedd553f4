ir_sources = files(
  'lower_alu_test.cpp',
  'lower_subgroups_test.cpp',
  'random_optimizer_test.cpp',
  'random_simd_test.cpp',
  'runner.cpp',
)

test('ir', executable('ir', ir_sources, include_directories: test_includes,
  cpp_args: '-DTESSERA_IR_CASES="@0@"'.format(meson.current_source_dir()),
  dependencies: [compiler, gtest]), protocol: 'gtest', timeout: 600)
