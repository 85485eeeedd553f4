vulkan_generated = []
foreach name : ['api.h', 'format_table.inc', 'tables.cpp']
  vulkan_generated += custom_target(input: name + '.mako', output: name, depfile: name + '.d',
    depend_files: vulkan_registry, command: [render, 'xml=' + vulkan_registry_path])
endforeach

# The caches know nothing of Vulkan's objects, so the unit tests and the fuzzers can use them too.
kernel_cache = declare_dependency(
  link_with: static_library('kernel_cache', 'build_id.cpp', 'disk_cache.cpp', 'kernel_codec.cpp',
    dependencies: [util, xxhash]),
  link_args: '-Wl,--build-id=sha1')

vulkan_sources = files(
  'arguments.cpp',
  'boundary.cpp',
  'cmd_buffer_transfer.cpp',
  'cmd_compute.cpp',
  'cmd_image_transfer.cpp',
  'command_buffer.cpp',
  'descriptors.cpp',
  'device.cpp',
  'events.cpp',
  'formats.cpp',
  'host_heap.cpp',
  'icd.cpp',
  'image.cpp',
  'instance.cpp',
  'layouts.cpp',
  'memory.cpp',
  'physical_device.cpp',
  'pipeline.cpp',
  'pipeline_cache.cpp',
  'properties.cpp',
  'queries.cpp',
  'queue.cpp',
  'report_text.cpp',
  'reports.cpp',
  'shader.cpp',
  'shader_object.cpp',
  'timeline.cpp',
)

# With its own hidden copy of the C++ runtime, the driver cannot clash with the application's. Sanitizers need
# the shared one.
driver_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']
if get_option('b_sanitize') == 'none'
  driver_link_args += ['-static-libstdc++', '-static-libgcc']
  vulkan_sources += files('static_runtime.cpp')
endif

version = meson.project_version().split('.')
driver = shared_library('vulkan_tessera', vulkan_sources, vulkan_generated, cpp_pch: pch,
  cpp_args: ['-DTESSERA_MAJOR=' + version[0], '-DTESSERA_MINOR=' + version[1], '-DTESSERA_PATCH=' + version[2]],
  implicit_include_directories: false,
  dependencies: [device, kernel_cache, vulkan_headers],
  link_args: driver_link_args,
  link_depends: 'exports.map',
  install: true)

manifest_name = 'tessera_icd.@0@.json'.format(host_machine.cpu_family())
manifest_template = files('tessera_icd.json.in')
manifest_api_version = '1.4.' + vulkan_loader.version().split('.')[2]
build_manifest = configure_file(input: manifest_template, output: manifest_name,
  configuration: {'LIBRARY_PATH': './libvulkan_tessera.so', 'API_VERSION': manifest_api_version})
