// A user's program, built against the installed compiler with only the flags of pkg-config.
#include <tessera/compiler.h>

int main() {
  // The smallest compute shader: an empty main() of one invocation.
  const uint32_t spirv[] = {
      0x07230203, 0x10000, 0,  5,          0,     // header
      0x20011,    1,                              // OpCapability Shader
      0x3000e,    0,       1,                     // OpMemoryModel Logical GLSL450
      0x5000f,    5,       1,  0x6e69616d, 0,     // OpEntryPoint GLCompute %1 "main"
      0x60010,    1,       17, 1,          1, 1,  // OpExecutionMode %1 LocalSize 1 1 1
      0x20013,    2,                              // %2 = OpTypeVoid
      0x30021,    3,       2,                     // %3 = OpTypeFunction %2
      0x50036,    2,       1,  0,          3,     // %1 = OpFunction %2 None %3
      0x200f8,    4,                              // %4 = OpLabel
      0x100fd,                                    // OpReturn
      0x10038,                                    // OpFunctionEnd
  };
  const tessera::Kernel kernel = tessera::compile(spirv, {.target = tessera::host_target()});
  return kernel.code.empty() ? 1 : 0;
}
