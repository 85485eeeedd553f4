compiler_headers += custom_target(input: 'opcodes.h.mako', output: 'opcodes.h', depfile: 'opcodes.h.d',
  command: render)
compiler_sources += custom_target(input: 'opcodes.cpp.mako', output: 'opcodes.cpp', depfile: 'opcodes.cpp.d',
  command: render)

compiler_sources += files(
  'assembler.cpp',
  'builder.cpp',
  'compile.cpp',
  'emit.cpp',
  'emit_lanes.cpp',
  'emit_memory.cpp',
  'encode.cpp',
  'fold.cpp',
  'host.cpp',
  'lower_accesses.cpp',
  'lower_arithmetic.cpp',
  'machine.cpp',
  'print.cpp',
  'promote_halves.cpp',
  'select.cpp',
  'select_control_flow.cpp',
  'select_conversions.cpp',
  'select_general.cpp',
  'select_masks.cpp',
  'select_memory.cpp',
  'select_shuffles.cpp',
  'select_vector.cpp',
)
