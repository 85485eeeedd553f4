# Too slow to be of use unoptimised. It changes the host's rounding mode.
simulator = declare_dependency(
  link_with: static_library('simulator',
    files('float.cpp', 'integer.cpp', 'lanes.cpp', 'matrix.cpp', 'memory.cpp', 'simulator.cpp', 'warp.cpp'),
    include_directories: test_includes, dependencies: compiler, cpp_args: '-frounding-math',
    override_options: ['optimization=2']),
  dependencies: compiler)

# With this folder on LD_LIBRARY_PATH the driver finds a simulated GPU.
simulated_libcuda = shared_library('cuda', 'libcuda.cpp', soversion: 1, include_directories: test_includes,
  dependencies: [simulator, threads])
simulated_gpu = {'LD_LIBRARY_PATH': meson.current_build_dir(), 'TESSERA_DEVICE': 'hopper'}

test('simulator-against-chip', executable('against_chip', 'against_chip_test.cpp',
  include_directories: test_includes, dependencies: [simulator, device, gtest]), protocol: 'gtest', timeout: 600)

test('hopper-faults', executable('faults', 'fault_test.cpp', dependencies: [device, gtest]),
  env: simulated_gpu, depends: simulated_libcuda, protocol: 'gtest')
