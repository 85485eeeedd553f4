# Each folder adds to these. Generated headers stand apart because dependents must wait for them.
compiler_sources = files(
  'capabilities.cpp',
  'compilation.cpp',
  'pipeline.cpp',
)
compiler_headers = []
compiler_dependencies = [util]

subdir('ir')
subdir('interp')
subdir('spirv')
subdir('analysis')
subdir('opt')
subdir('lower')
subdir('simd')
subdir('backend')
subdir('x86')
subdir('sm90')

compiler = declare_dependency(
  link_with: static_library('compiler', compiler_sources, compiler_headers, cpp_pch: pch,
    dependencies: compiler_dependencies),
  sources: compiler_headers,
  dependencies: compiler_dependencies)
