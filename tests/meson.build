# Conda's GoogleTest may need a newer C++ runtime than the compiler has. It finds its own when it is loaded.
newer_runtime = declare_dependency(link_args: '-Wl,--allow-shlib-undefined')
gtest = [dependency('gtest', main: true), newer_runtime]
test_includes = include_directories('.')
test_pch = meson.current_source_dir() / 'pch/tests.h'

# Tests see only the driver that was just built, and keep out of the user's cache.
driver_environment = {
  'VK_DRIVER_FILES': meson.project_build_root() / 'src/vulkan' / manifest_name,
  'VK_ADD_LAYER_PATH': vulkan_prefix / 'share/vulkan/explicit_layer.d',
  'XDG_CACHE_HOME': meson.current_build_dir() / 'cache',
  'TESSERA_CACHE': '0',
  'TESSERA_DEVICE': 'cpu',
}

subdir('simulator')
subdir('unit')
subdir('ir')
subdir('conformance')
subdir('fuzz')
subdir('random')

test('docs', python, args: ['-B', files('check_docs.py')])
subdir('tools')
