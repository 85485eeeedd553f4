// Turns the text of a test's shader into SPIR-V.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tessera::conformance {

struct ShaderOptions {
  bool debug_info = false;  // the file "shader.comp" and its lines
};

// SPIR-V 1.6 for Vulkan 1.3; throws std::runtime_error with the compiler's log. The source is one of:
//  - SPIR-V assembly, if it has an OpMemoryModel;
//  - a whole GLSL shader, if it has a #version;
//  - GLSL to follow a prelude that enables the compute extensions and defines
//      BUFFER(binding, type, name)   a storage buffer that holds `type name[]`, laid out as C would
//      ID                            gl_GlobalInvocationID.x
std::vector<uint32_t> to_spirv(std::string_view source, const ShaderOptions& options = {});

}  // namespace tessera::conformance
