conformance_sources = files(
  'basic_test.cpp',
  'client_test.cpp',
  'command_test.cpp',
  'descriptor_test.cpp',
  'checks_test.cpp',
  'harness.cpp',
  'print_test.cpp',
  'profiles_test.cpp',
  'image_test.cpp',
  'language_test.cpp',
  'lifetime_test.cpp',
  'loop_test.cpp',
  'matrix_multiply_test.cpp',
  'matrix_operation_test.cpp',
  'matrix_tensor_test.cpp',
  'pipeline_test.cpp',
  'sampler_test.cpp',
  'shader.cpp',
  'submission_test.cpp',
  'subgroup_test.cpp',
  'sync_test.cpp',
  'vectorization_test.cpp',
  'warp_test.cpp',
)

# glslang ships no pkg-config file in most distributions, but is installed beside SPIRV-Tools.
spirv_tools = dependency('SPIRV-Tools', include_type: 'system')
glslang_libraries = []
foreach name : ['glslang', 'glslang-default-resource-limits']
  glslang_libraries += cpp.find_library(name, dirs: spirv_tools.get_variable(pkgconfig: 'libdir'))
endforeach

conformance = executable('conformance', conformance_sources, include_directories: test_includes, cpp_pch: test_pch,
  dependencies: [client, dependency('gtest'), newer_runtime, glslang_libraries, spirv_tools, threads])

foreach isa, device_name : {'avx512': 'AVX-512', 'avx2': 'AVX2', 'interp': 'interpreter'}
  test('conformance-' + isa, conformance, args: ['--gtest_brief=1', '--only-on=' + device_name],
    env: driver_environment + {'TESSERA_CPU_ISA': isa, 'TESSERA_DEBUG': 'validate'},
    depends: driver, suite: 'conformance', timeout: 1800)
endforeach

test('conformance-sm90-simulated', conformance, args: ['--gtest_brief=1'],
  env: driver_environment + simulated_gpu + {'TESSERA_DEBUG': 'validate'},
  depends: [driver, simulated_libcuda], suite: 'conformance', timeout: 1800)
test('conformance-hopper', conformance, args: ['--gtest_brief=1', '--only-on=NVIDIA'],
  env: driver_environment + {'TESSERA_DEVICE': 'hopper', 'TESSERA_DEBUG': 'validate'},
  depends: driver, suite: 'conformance', timeout: 1800)

foreach profile : profile_names
  test('conformance-' + profile, conformance, args: ['--gtest_brief=1', '--gtest_filter=-checks.*:profiles.*'],
    env: driver_environment + {'TESSERA_PROFILE': profile == 'scrambled' ? 'scrambled:1' : profile},
    depends: driver, suite: 'profiles', timeout: 1800)
endforeach
