compiler_sources += files(
  'builder.cpp',
  'ir.cpp',
  'parse.cpp',
  'print.cpp',
  'type.cpp',
  'validate.cpp',
  'validate_source.cpp',
  'walk.cpp',
)

foreach name : ['ops.h', 'builder_ops.inc']
  compiler_headers += custom_target(input: name + '.mako', output: name, depfile: name + '.d', command: render)
endforeach
foreach name : ['ops.cpp', 'evaluate.cpp']
  compiler_sources += custom_target(input: name + '.mako', output: name, depfile: name + '.d', command: render)
endforeach
