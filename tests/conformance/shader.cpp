// Calls glslang and the SPIR-V assembler in this process, so that each shader costs milliseconds.
#include "conformance/shader.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <spirv-tools/libspirv.hpp>
#include <stdexcept>
#include <string>

#include "util/text.h"

namespace tessera::conformance {
namespace {

constexpr std::string_view kExtensions[] = {"EXT_bfloat16",
                                            "EXT_buffer_reference",
                                            "EXT_buffer_reference2",
                                            "EXT_buffer_reference_uvec2",
                                            "EXT_control_flow_attributes",
                                            "EXT_debug_printf",
                                            "EXT_float_e4m3",
                                            "EXT_float_e5m2",
                                            "EXT_integer_dot_product",
                                            "EXT_maximal_reconvergence",
                                            "EXT_nonuniform_qualifier",
                                            "EXT_null_initializer",
                                            "EXT_samplerless_texture_functions",
                                            "EXT_scalar_block_layout",
                                            "EXT_shader_16bit_storage",
                                            "EXT_shader_8bit_storage",
                                            "EXT_shader_atomic_float",
                                            "EXT_shader_atomic_float2",
                                            "EXT_shader_atomic_int64",
                                            "EXT_shader_explicit_arithmetic_types",
                                            "EXT_shader_image_load_formatted",
                                            "EXT_shader_subgroup_extended_types_float16",
                                            "EXT_shader_subgroup_extended_types_int16",
                                            "EXT_shader_subgroup_extended_types_int64",
                                            "EXT_shader_subgroup_extended_types_int8",
                                            "EXT_shared_memory_block",
                                            "KHR_cooperative_matrix",
                                            "KHR_memory_scope_semantics",
                                            "KHR_shader_subgroup_arithmetic",
                                            "KHR_shader_subgroup_ballot",
                                            "KHR_shader_subgroup_basic",
                                            "KHR_shader_subgroup_clustered",
                                            "KHR_shader_subgroup_quad",
                                            "KHR_shader_subgroup_rotate",
                                            "KHR_shader_subgroup_shuffle",
                                            "KHR_shader_subgroup_shuffle_relative",
                                            "KHR_shader_subgroup_vote",
                                            "NV_cooperative_matrix2"};

std::string prelude(std::string_view source) {
  std::string text = "#version 460\n";
  // Matrices require it, and glslang notices only some of their uses.
  if (source.find("coopmat") != std::string_view::npos) text += "#pragma use_vulkan_memory_model\n";
  for (const std::string_view extension : kExtensions)
    text += concat("#extension GL_", extension, " : enable\n");
  return text +
         "#define BUFFER(index, type, name) layout(binding = index, scalar) buffer Block##name { type "
         "name[]; }\n"
         "#define ID gl_GlobalInvocationID.x\n"
         "#line 1\n";
}

std::vector<uint32_t> assemble(const std::string& source) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_3);
  std::string log;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t& at, const char* text) {
    log += concat("line ", at.line + 1, ": ", text, '\n');
  });
  std::vector<uint32_t> spirv;
  if (!tools.Assemble(source, &spirv)) throw std::runtime_error(log);
  return spirv;
}

std::vector<uint32_t> compile_glsl(const std::string& source, const ShaderOptions& options) {
  [[maybe_unused]] static const bool initialized = glslang::InitializeProcess();
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  const char* text = source.c_str();
  const char* file = "shader.comp";

  glslang::TShader shader(EShLangCompute);
  shader.setStringsWithLengthsAndNames(&text, nullptr, &file, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_3);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_6);
  if (options.debug_info) shader.setSourceFile(file);
  if (!shader.parse(GetDefaultResources(), 460, false, rules)) throw std::runtime_error(shader.getInfoLog());

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) throw std::runtime_error(program.getInfoLog());

  glslang::SpvOptions generation;
  generation.generateDebugInfo = options.debug_info;
  std::vector<uint32_t> spirv;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), spirv, &generation);
  return spirv;
}

}  // namespace

std::vector<uint32_t> to_spirv(std::string_view source, const ShaderOptions& options) {
  if (source.find("OpMemoryModel") != std::string_view::npos) return assemble(std::string(source));
  const size_t version = source.find("#version");
  if (version == std::string_view::npos) return compile_glsl(concat(prelude(source), source), options);
  return compile_glsl(std::string(source), options);
}

}  // namespace tessera::conformance
