client_registry = custom_target(
  input: 'registry.cpp.mako', output: 'registry.cpp', depfile: 'registry.d',
  command: [render, 'vk_xml=' + vulkan_registry_path])

client_sources = files(
  'capabilities.cpp',
  'device.cpp',
  'elements.cpp',
  'error.cpp',
  'instance.cpp',
  'pipeline.cpp',
  'resources.cpp',
)

client = declare_dependency(
  link_with: static_library('client', client_sources, client_registry, cpp_pch: pch,
    dependencies: [util, vulkan_headers]),
  dependencies: [util, vulkan_loader])
