compiler_headers += custom_target(input: 'opcodes.h.mako', output: 'opcodes.h', depfile: 'opcodes.h.d',
  command: render)
compiler_sources += custom_target(input: 'opcodes.cpp.mako', output: 'opcodes.cpp', depfile: 'opcodes.cpp.d',
  command: render)

compiler_sources += files(
  'assembler.cpp',
  'emit.cpp',
  'emit_memory.cpp',
  'encode.cpp',
  'host.cpp',
  'machine.cpp',
  'print.cpp',
)
