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
  'profile.cpp',
  'settings.cpp',
)

profile_names = ['nvidia', 'amd-rdna3', 'amd-rdna4', 'intel-xe', 'intel-xe2', 'lavapipe', 'mobile', 'scrambled']
profile_files = []
foreach name : profile_names
  profile_files += files('profiles' / name + '.json')
endforeach
device_sources += custom_target(input: 'profiles/built_in.cpp.mako', output: 'built_in_profiles.cpp',
  depfile: 'built_in_profiles.d', depend_files: profile_files,
  command: [render, 'directory=' + meson.current_source_dir() / 'profiles', 'names=' + ','.join(profile_names)])

device_dependencies = [compiler, json, threads, dependency('dl'), libdrm.partial_dependency(compile_args: true)]

device = declare_dependency(
  link_with: static_library('device', device_sources, cpp_pch: pch, dependencies: device_dependencies),
  dependencies: device_dependencies)
