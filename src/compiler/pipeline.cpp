// The order of the compiler's phases.
#include <span>

#include "compiler/compilation.h"
#include "compiler/interp/interpreter.h"
#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/ir/validate_source.h"
#include "compiler/lower/checks/checks.h"
#include "compiler/lower/cmat/prepare.h"
#include "compiler/lower/cmat/shapes.h"
#include "compiler/lower/emulation.h"
#include "compiler/lower/images/lower_images.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/operations.h"
#include "compiler/lower/prints.h"
#include "compiler/lower/tiles/lower_to_tiles.h"
#include "compiler/opt/optimize.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/matrix/lower.h"
#include "compiler/sm90/sm90.h"
#include "compiler/spirv/read.h"
#include "compiler/x86/compile.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera {
namespace {

// What each target contributes.
struct BackEnd {
  Capabilities (*capabilities)(const Target&);
  // Removes cooperative matrices.
  void (*lower_matrices)(Compilation&);
  // From fully lowered IR to code.
  void (*emit)(Compilation&, Kernel&);
  // Whether a stray access could reach the application's own memory.
  bool shares_host_memory;
};

void emit_for_interpreter(Compilation& c, Kernel& kernel) {
  const std::string text = ir::print(c.shader);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  kernel.code.assign(bytes.begin(), bytes.end());
}

void lower_to_tiles(Compilation& c) {
  const cmat::LayoutRule layouts = lower::emulated_layouts(c.options.emulation);
  const bool folded = c.run("fold-lengths", cmat::fold_lengths, layouts);
  const bool dropped = c.run("drop-unclipped-operands", cmat::drop_unclipped_operands);
  if (c.run("merge-clamped-arms", cmat::merge_clamped_arms) || folded || dropped) opt::optimize(c);
  if (c.run("lower-to-tiles", tiles::lower_to_tiles, c.caps, layouts)) {
    c.run("remove-dead-code", opt::remove_dead_code);
  }
}

// The interpreter runs matrices as they are, but only in its own layouts.
void lower_emulated_matrices(Compilation& c) {
  if (!c.options.emulation.layouts.empty() || c.options.emulation.seed != 0) lower_to_tiles(c);
}

BackEnd back_end(Isa isa) {
  switch (isa) {
    case Isa::avx2:
    case Isa::avx512: return {x86::capabilities, lower_to_tiles, x86::emit, true};
    case Isa::sm90: return {sm90::capabilities, sm90::lower_matrices, sm90::emit, false};
    default:
      return {[](const Target&) { return Capabilities{.lanes = interp::Environment().native_lanes}; },
              lower_emulated_matrices, emit_for_interpreter, true};
  }
}

// To one function of scalar SSA, with the shader's own operations still whole.
void normalize(Compilation& c) {
  c.run("inline-calls", opt::inline_calls);
  if (const uint64_t bytes = lower::declared_shared_bytes(c.shader); bytes > c.options.max_shared_memory) {
    throw CompileError(concat("the shader's shared variables take ", bytes,
                              " bytes, over the device's limit of ", c.options.max_shared_memory));
  }
  if (c.options.dispatch_base) c.run("add-dispatch-base", lower::add_dispatch_base);
  c.run("check-shapes", cmat::check_shapes, c.options.target.matrix_shapes);
  c.run("legalize-matrices", lower::legalize_matrices);
  c.run("scalarize", opt::scalarize);
  if (c.options.check) c.run("check-locals", checks::before_optimizing, &c.reports);
  opt::optimize_source(c);
}

// What a shader says to the host, and what a profile makes it see.
void instrument(Compilation& c) {
  if (c.options.check) {
    c.run("check", checks::after_optimizing, &c.reports, c.options.robust_buffers);
    c.run("promote-variables", opt::promote_variables, opt::RunTimeOffsets::stay_in_memory);
  }
  c.run("lower-prints", lower::prints, &c.reports);
  c.run("emulate", lower::emulate, c.options.emulation);
}

// To the operations that the target has.
void lower_operations(Compilation& c, const BackEnd& target) {
  if (c.run("lower-images", images::lower_images)) opt::optimize(c);
  if (!target.shares_host_memory) {
    c.run("drop-bounds-checks", lower::drop_bounds_checks, lower::RobustBuffers{c.options.robust_buffers});
    c.run("combine-accesses", opt::combine_accesses, c.caps);
  }
  c.run("lower-arguments", lower::arguments);
  opt::optimize(c);
  target.lower_matrices(c);
  c.run("lower-subgroups", lower::subgroups, c.caps);
  c.run("lower-atomics", lower::atomics, c.caps);
  c.run("lower-alu", lower::alu, c.caps);
  c.run("lay-out-variables", lower::lay_out_variables);
  opt::optimize(c);
  if (c.run("fuse-multiply-add", opt::fuse_multiply_add)) c.run("remove-dead-code", opt::remove_dead_code);
}

Kernel compile_shader(const CompileOptions& options, FunctionRef<ir::Shader()> read) {
  const BackEnd target = back_end(options.target.isa);
  Compilation c{options, target.capabilities(options.target), {}};
  c.run("read", [&](ir::Shader& shader) {
    shader = read();
    return true;
  });
  normalize(c);
  instrument(c);
  lower_operations(c, target);

  Kernel kernel{.name = c.shader.name,
                .isa = options.target.isa,
                .workgroup_size = c.shader.workgroup_size,
                .subgroup_size = c.shader.subgroup_size};
  if (options.keep_text) kernel.ir = ir::print(c.shader);
  target.emit(c, kernel);
  kernel.reports = std::move(c.reports);
  kernel.arguments = c.shader.arguments;
  kernel.argument_size = c.shader.argument_size;
  kernel.constant_data = c.shader.constant_data;
  return kernel;
}

}  // namespace

Kernel compile(std::span<const uint32_t> words, const CompileOptions& options) {
  return compile_shader(options, [&] { return spirv::read(words, options); });
}

Kernel compile_ir(std::string_view text, const CompileOptions& options) {
  return compile_shader(options, [&] {
    ir::Shader shader = ir::parse(text);
    ir::validate(shader, "invalid IR");
    ir::validate_source(shader);
    return shader;
  });
}

}  // namespace tessera
