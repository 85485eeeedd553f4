device_sources = files(
  'commands.cpp',
  'cpu/adapter.cpp',
  'cpu/executor.cpp',
  'cpu/host.cpp',
  'cpu/pages.cpp',
  'cpu/program.cpp',
  'cpu/queue.cpp',
  'cpu/thread_pool.cpp',
  'device.cpp',
  'hopper/adapter.cpp',
  'hopper/batch.cpp',
  'hopper/builtins.cpp',
  'hopper/cuda.cpp',
  'hopper/device.cpp',
  'hopper/graph_cache.cpp',
  'hopper/queue.cpp',
  'settings.cpp',
)
device_dependencies = [compiler, threads, dependency('dl'), libdrm.partial_dependency(compile_args: true)]

device = declare_dependency(
  link_with: static_library('device', device_sources, cpp_pch: pch, dependencies: device_dependencies),
  dependencies: device_dependencies)
