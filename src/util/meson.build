# Renders a Mako template that imports its own tables: render TEMPLATE OUTPUT DEPFILE [NAME=VALUE...]
render = [python, '-B', files('render.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@']

util_sources = files(
  'arena.cpp',
  'files.cpp',
  'float_formats.cpp',
  'threads.cpp',
)
util_sources += custom_target(
  input: 'spirv_capabilities.cpp.mako', output: 'spirv_capabilities.cpp', depfile: 'spirv_capabilities.d',
  command: [render, 'vk_xml=' + vulkan_registry_path, 'grammar=' + spirv_grammar_directory / 'spirv.core.grammar.json'])

util = declare_dependency(
  link_with: static_library('util', util_sources, include_directories: includes),
  include_directories: includes)
