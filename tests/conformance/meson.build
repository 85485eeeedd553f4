conformance_sources = files(
  'basic_test.cpp',
  'harness.cpp',
  'shader.cpp',
)

# glslang ships no pkg-config file in most distributions, but is installed beside SPIRV-Tools.
spirv_tools = dependency('SPIRV-Tools', include_type: 'system')
glslang_libraries = []
foreach name : ['glslang', 'glslang-default-resource-limits']
  glslang_libraries += cpp.find_library(name, dirs: spirv_tools.get_variable(pkgconfig: 'libdir'))
endforeach

conformance = executable('conformance', conformance_sources, include_directories: test_includes,
  dependencies: [client, dependency('gtest'), glslang_libraries, spirv_tools, threads])
