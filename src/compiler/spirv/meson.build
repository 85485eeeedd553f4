compiler_dependencies += spirv_headers

compiler_sources += files(
  'arithmetic.cpp',
  'atomics.cpp',
  'composites.cpp',
  'control_flow.cpp',
  'cooperative.cpp',
  'functions.cpp',
  'glsl.cpp',
  'images.cpp',
  'memory.cpp',
  'module.cpp',
  'read.cpp',
  'reader.cpp',
  'subgroups.cpp',
  'types.cpp',
  'variables.cpp',
)
compiler_sources += custom_target(input: 'grammar.cpp.mako', output: 'grammar.cpp', depfile: 'grammar.cpp.d',
  command: [render, 'grammars=' + spirv_grammar_directory])
