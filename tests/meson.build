gtest = dependency('gtest', main: true)
test_includes = include_directories('.')

subdir('unit')
subdir('ir')
subdir('conformance')
