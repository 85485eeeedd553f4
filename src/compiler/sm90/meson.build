compiler_headers += custom_target('sm90_opcodes_h', input: 'opcodes.h.mako', output: 'opcodes.h',
  depfile: 'opcodes.h.d', command: render)
compiler_sources += custom_target('sm90_opcodes_cpp', input: 'opcodes.cpp.mako', output: 'opcodes.cpp',
  depfile: 'opcodes.cpp.d', command: render)

compiler_sources += files(
  'elf.cpp',
  'encoding.cpp',
  'latency.cpp',
  'print.cpp',
)
