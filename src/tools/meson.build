subdir('client')
subdir('bench')

tool_sources = files(
  'compile.cpp',
  'info.cpp',
  'main.cpp',
  'sweep/junit.cpp',
  'sweep/run.cpp',
  'sweep/sweep.cpp',
)

tool = executable('tessera', tool_sources,
  cpp_args: '-DTESSERA_VERSION="@0@"'.format(meson.project_version()),
  link_with: bench,
  dependencies: [client, device, dependency('CLI11', include_type: 'system')],
  install: true)
