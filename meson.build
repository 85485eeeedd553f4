project('tessera', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
# The folder and the interpreter must round exactly as the source says.
add_project_arguments('-ffp-contract=off', '-fvisibility=hidden', '-Wno-missing-field-initializers',
  language: 'cpp')

python = import('python').find_installation('python3', modules: ['mako'])
threads = dependency('threads')
includes = include_directories('include', 'src')

subdir('src')
if get_option('tests')
  subdir('tests')
endif
