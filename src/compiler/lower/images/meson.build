compiler_sources += files(
  'lower_images.cpp',
  'sampling.cpp',
  'texels.cpp',
  'view.cpp',
)
compiler_headers += custom_target(input: 'spirv_formats.inc.mako', output: 'spirv_formats.inc',
  depfile: 'spirv_formats.d', depend_files: spirv_grammar,
  command: [render, 'grammar=' + spirv_grammar_directory / 'spirv.core.grammar.json'])
