device_sources = files(
  'device.cpp',
  'settings.cpp',
)
device_dependencies = [compiler, threads]

device = declare_dependency(
  link_with: static_library('device', device_sources, dependencies: device_dependencies),
  dependencies: device_dependencies)
