// The order of the compiler's phases.
#include <span>

#include "compiler/compilation.h"
#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "tessera/compiler.h"

namespace tessera {
namespace {

void emit_for_interpreter(Compilation& compilation, Kernel& kernel) {
  const std::string text = ir::print(compilation.shader);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  kernel.code.assign(bytes.begin(), bytes.end());
}

Kernel finish(Compilation& compilation) {
  const ir::Shader& shader = compilation.shader;
  Kernel kernel{.name = shader.name,
                .isa = compilation.options.target.isa,
                .workgroup_size = shader.workgroup_size,
                .subgroup_size = shader.subgroup_size};
  emit_for_interpreter(compilation, kernel);
  kernel.arguments = shader.arguments;
  kernel.constant_data = shader.constant_data;
  kernel.argument_size = shader.argument_size;
  return kernel;
}

}  // namespace

Kernel compile(std::span<const uint32_t>, const CompileOptions&) { throw CompileError("no SPIR-V reader"); }

Kernel compile_ir(std::string_view text, const CompileOptions& options) {
  Compilation compilation{options, {}, ir::parse(text)};
  ir::validate(compilation.shader, "invalid IR");
  return finish(compilation);
}

}  // namespace tessera
