kernel_names = '''attention blend blur bodies compact convolve gather hash64 histogram mandelbrot matvec_q4
  matvec_q8 normalize options particles reduce_subgroup reduce_tree resample saxpy scan_shared scan_subgroup
  search sgemm_blocked sgemm_tiled softmax sort sparse stencil strided transpose waves'''.split()

# Each entry is a module's name, then its source and definitions.
modules = {}
foreach name : kernel_names
  modules += {name: [name]}
endforeach
foreach types, definitions : {
  'f16': ['-DELEMENT=float16_t', '-DELEMENT_BYTES=2', '-DSUM=float'],
  'f16_f16': ['-DELEMENT=float16_t', '-DSUM=float16_t'],
  'bf16': ['-DELEMENT=bfloat16_t', '-DSUM=float'],
  'e4m3': ['-DELEMENT=floate4m3_t', '-DSUM=float'],
  's8': ['-DELEMENT=int8_t', '-DELEMENT_BYTES=1', '-DSUM=int'],
}
  foreach name : types in ['f16', 's8'] ? ['gemm_direct', 'gemm_staged', 'gemm_workgroup'] : ['gemm_workgroup']
    modules += {name + '_' + types: [name, definitions]}
  endforeach
endforeach

bench_spirv = []
foreach name, recipe : modules
  bench_spirv += custom_target(input: 'shaders' / recipe[0] + '.comp', output: name + '.spv', depfile: name + '.d',
    command: [glslang, '--quiet', '--target-env', 'vulkan1.3', '-P#extension GL_GOOGLE_include_directive : require',
      recipe.get(1, []), '--depfile', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@'])
endforeach

bench_shaders = custom_target(
  input: 'shaders.cpp.mako', output: 'shaders.cpp', depfile: 'shaders.d', depends: bench_spirv,
  command: [render, 'directory=@OUTDIR@', 'names=' + ','.join(modules.keys())])

bench_sources = files(
  'arithmetic_kernels.cpp',
  'bench.cpp',
  'catalog.cpp',
  'commands.cpp',
  'image_kernels.cpp',
  'inference_kernels.cpp',
  'matrix_multiplies.cpp',
  'measure.cpp',
  'memory_kernels.cpp',
  'report.cpp',
  'workgroup_kernels.cpp',
  'workload.cpp',
)

# The references work through a lot of data, so debug builds optimise them too.
bench = static_library('bench', bench_sources, bench_shaders, cpp_pch: pch, dependencies: client,
  override_options: ['optimization=2'])
