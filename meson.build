project('tessera', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2',
    'pkgconfig.relocatable=true'])

cpp = meson.get_compiler('cpp')
# The folder and the interpreter must round exactly as the source says.
add_project_arguments('-ffp-contract=off', '-fvisibility=hidden', '-Wno-missing-field-initializers',
  language: 'cpp')

python = import('python').find_installation('python3', modules: ['mako'])
threads = dependency('threads')
includes = include_directories('include', 'src')
pch = meson.current_source_dir() / 'src/pch/standard.h'

# Only the tool and the tests link to the loader; the driver takes its headers.
vulkan_loader = dependency('vulkan', version: '>=1.4.313', include_type: 'system')
vulkan_headers = vulkan_loader.partial_dependency(compile_args: true, includes: true)
vulkan_prefix = vulkan_loader.get_variable(pkgconfig: 'prefix')
vulkan_registry_path = vulkan_prefix / 'share/vulkan/registry/vk.xml'
vulkan_registry = files(vulkan_registry_path)

spirv_headers = dependency('SPIRV-Headers', include_type: 'system')
spirv_grammar_directory = spirv_headers.get_variable(pkgconfig: 'includedir') / 'spirv/unified1'
spirv_grammar = files(spirv_grammar_directory / 'spirv.core.grammar.json')

json = dependency('nlohmann_json', include_type: 'system')
xxhash = declare_dependency(compile_args: '-DXXH_INLINE_ALL',
  dependencies: dependency('libxxhash', include_type: 'system').partial_dependency(compile_args: true))
libdrm = dependency('libdrm', include_type: 'system')
glslang = find_program('glslang')

subdir('src')
if get_option('tests')
  subdir('tests')
endif

# The manifest finds the driver by a relative path, so that an installation can be moved.
manifest_directory = get_option('prefix') / get_option('datadir') / 'vulkan/icd.d'
installed_driver = get_option('prefix') / get_option('libdir') / 'libvulkan_tessera.so'
installed_manifest = configure_file(input: manifest_template, output: 'installed_manifest.in', configuration: {
  'LIBRARY_PATH': import('fs').relative_to(installed_driver, manifest_directory),
  'API_VERSION': manifest_api_version})
install_data(installed_manifest, install_dir: get_option('datadir') / 'vulkan/icd.d', rename: manifest_name)

import('pkgconfig').generate(name: 'tessera', description: 'A compiler from SPIR-V to x86-64 and NVIDIA SM90',
  libraries: ['-L${libdir}', '-ltessera', threads])
static_library('tessera', dependencies: compiler.as_link_whole(), install: true)
install_subdir('include/tessera', install_dir: get_option('includedir'))
install_man('docs/tessera.1')
install_data('LICENSE', install_dir: get_option('datadir') / 'doc/tessera')
