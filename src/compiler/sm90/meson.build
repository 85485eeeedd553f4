compiler_headers += custom_target('sm90_opcodes_h', input: 'opcodes.h.mako', output: 'opcodes.h',
  depfile: 'opcodes.h.d', command: render)
foreach name : ['opcodes.cpp']
  compiler_sources += custom_target('sm90_' + name, input: name + '.mako', output: name,
    depfile: name + '.d', command: render)
endforeach

compiler_sources += files(
  'capabilities.cpp',
  'elf.cpp',
  'emitter.cpp',
  'encoding.cpp',
  'latency.cpp',
  'legalize.cpp',
  'machine.cpp',
  'occupancy.cpp',
  'print.cpp',
  'scoreboards.cpp',
  'stalls.cpp',
)
