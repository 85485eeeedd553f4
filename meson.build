project('tessera', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
# The folder and the interpreter must round exactly as the source says.
add_project_arguments('-ffp-contract=off', '-fvisibility=hidden', '-Wno-missing-field-initializers',
  language: 'cpp')

python = import('python').find_installation('python3', modules: ['mako'])
threads = dependency('threads')
includes = include_directories('include', 'src')

# Only the tool and the tests link to the loader; the driver takes its headers.
vulkan_loader = dependency('vulkan', version: '>=1.4.313', include_type: 'system')
vulkan_headers = vulkan_loader.partial_dependency(compile_args: true, includes: true)
vulkan_prefix = vulkan_loader.get_variable(pkgconfig: 'prefix')
vulkan_registry = files(vulkan_prefix / 'share/vulkan/registry/vk.xml')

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
