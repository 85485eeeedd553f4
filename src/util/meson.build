# Renders a Mako template that imports its own tables: render TEMPLATE OUTPUT DEPFILE [NAME=VALUE...]
render = [python, '-B', files('render.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@']

util_sources = files(
  'arena.cpp',
  'files.cpp',
  'float_formats.cpp',
  'threads.cpp',
)

util = declare_dependency(
  link_with: static_library('util', util_sources, include_directories: includes),
  include_directories: includes)
