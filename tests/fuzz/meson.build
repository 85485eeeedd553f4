seeds = []
foreach name : ['control', 'images', 'math', 'matrices', 'subgroups', 'tensors']
  seeds += custom_target(input: 'seeds' / name + '.comp', output: name + '.spv',
    command: [glslang, '--quiet', '--target-env', 'vulkan1.3', '-o', '@OUTPUT@', '@INPUT@'])
endforeach

fuzz_targets = declare_dependency(
  link_with: static_library('fuzz_targets', 'mutate.cpp', 'targets.cpp', include_directories: test_includes,
    dependencies: [compiler, kernel_cache, xxhash]),
  include_directories: test_includes,
  dependencies: [compiler, kernel_cache, threads])

test('bad-input', executable('bad_input', 'limits_test.cpp', 'mutation_test.cpp', cpp_pch: test_pch,
    cpp_args: ['-DTESSERA_SEEDS="@0@"'.format(meson.current_build_dir()),
      get_option('b_sanitize') == 'none' ? [] : ['-DTESSERA_SANITIZED']],
    dependencies: [fuzz_targets, gtest, spirv_tools]),
  depends: seeds, protocol: 'gtest', timeout: 600)

if get_option('fuzzers')
  foreach name : ['spirv', 'ir', 'cache']
    executable('fuzz_' + name, 'libfuzzer.cpp', seeds, cpp_args: '-DTESSERA_FUZZ_INPUT=' + name,
      link_args: '-fsanitize=fuzzer', dependencies: fuzz_targets)
  endforeach
endif
