random_shaders = executable('random_shaders', 'generator.cpp', 'main.cpp', include_directories: test_includes,
  objects: conformance.extract_objects('shader.cpp'),
  dependencies: [client, compiler, glslang_libraries, spirv_tools, dependency('CLI11', include_type: 'system')])

devices = {
  'avx512': ['AVX-512', {'TESSERA_CPU_ISA': 'avx512'}],
  'avx2': ['AVX2', {'TESSERA_CPU_ISA': 'avx2'}],
  'sm90-simulated': ['simulator', simulated_gpu],
  'hopper': ['NVIDIA', {'TESSERA_DEVICE': 'hopper'}],
}
foreach name, choice : devices
  foreach suffix, run : {'': ['0', 'validate'], '-spilling': ['1000', 'validate,spill']}
    test('random-' + name + suffix, random_shaders, args: ['--first', run[0], '--count=100', '--only-on', choice[0]],
      env: driver_environment + choice[1] + {'TESSERA_DEBUG': run[1]},
      depends: [driver, simulated_libcuda], suite: 'random', timeout: 600)
  endforeach
endforeach
