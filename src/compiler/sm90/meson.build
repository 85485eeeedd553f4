compiler_headers += custom_target('sm90_opcodes_h', input: 'opcodes.h.mako', output: 'opcodes.h',
  depfile: 'opcodes.h.d', command: render)
foreach name : ['opcodes.cpp', 'select_intrinsics.cpp']
  compiler_sources += custom_target('sm90_' + name, input: name + '.mako', output: name,
    depfile: name + '.d', command: render)
endforeach

compiler_sources += files(
  'balance_pipes.cpp',
  'capabilities.cpp',
  'combine_atomics.cpp',
  'convert_fields.cpp',
  'elf.cpp',
  'emit.cpp',
  'emitter.cpp',
  'encoding.cpp',
  'hazards.cpp',
  'latency.cpp',
  'lower_limits.cpp',
  'machine.cpp',
  'occupancy.cpp',
  'overlap_iterations.cpp',
  'pair_halves.cpp',
  'predicate_branches.cpp',
  'print.cpp',
  'reconvergence.cpp',
  'refine_doubles.cpp',
  'scoreboards.cpp',
  'select_control.cpp',
  'select_float.cpp',
  'select_integer.cpp',
  'select_logic.cpp',
  'select_matrix.cpp',
  'select_memory.cpp',
  'select_system.cpp',
  'select_values.cpp',
  'stalls.cpp',
)

subdir('matrix')
