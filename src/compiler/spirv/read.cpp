// Reads what stands before the functions: the entry point, its modes, types and constants.
#include "compiler/spirv/read.h"

#include <algorithm>

#include "compiler/size_limits.h"
#include "compiler/spirv/reader.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

struct Preamble {
  Id entry = 0;
  std::vector<Instruction> modes;
  // The constant that is decorated as the built-in, which overrides the modes.
  std::optional<Instruction> workgroup_size;
  std::string other_entries;
};

void read_entry_point(const Reader& r, Preamble& preamble) {
  if (r.in[0] != spv::ExecutionModelGLCompute) return;
  const std::string name = r.in.string(2);
  if (name == r.options.entry_point) preamble.entry = r.in[1];
  preamble.other_entries += concat(preamble.other_entries.empty() ? "; it has \"" : ", \"", name, '"');
}

void read_declaration(Reader& r, Preamble& preamble) {
  const Instruction& in = r.in;
  switch (in.opcode) {
    case spv::OpMemoryModel:
      if (in[0] != spv::AddressingModelLogical && in[0] != spv::AddressingModelPhysicalStorageBuffer64) {
        in.unsupported("AddressingModel", in[0]);
      }
      return;
    case spv::OpEntryPoint: return read_entry_point(r, preamble);
    case spv::OpExecutionMode:
    case spv::OpExecutionModeId: return preamble.modes.push_back(in);
    case spv::OpExtInst:
    case spv::OpExtInstWithForwardRefsKHR:
      return r.require(r.module.is_annotation(in), "it stands outside a function");
    // What a shader needs is checked where it is used.
    case spv::OpCapability:
    case spv::OpExtension:
    case spv::OpExtInstImport:
    case spv::OpVariable:
    case spv::OpUntypedVariableKHR:
    // The Module has what matters of these.
    case spv::OpDecorate:
    case spv::OpDecorateId:
    case spv::OpDecorateString:
    case spv::OpMemberDecorate:
    case spv::OpMemberDecorateString:
    case spv::OpDecorationGroup:
    case spv::OpGroupDecorate:
    case spv::OpGroupMemberDecorate:
    case spv::OpName:
    case spv::OpMemberName:
    case spv::OpString:
    case spv::OpSource:
    case spv::OpSourceContinued:
    case spv::OpSourceExtension:
    case spv::OpModuleProcessed:
    case spv::OpLine:
    case spv::OpNoLine:
    case spv::OpNop: return;
    default:
      if (read_type(r)) return;
      r.require(read_constant(r), "this instruction is not supported here");
      if (r.module.decorations(in.result).find(spv::DecorationBuiltIn) == spv::BuiltInWorkgroupSize) {
        preamble.workgroup_size = in;
      }
  }
}

void preserve_specials(Reader& r, uint32_t width) {
  for (Scalar scalar : {Scalar::f16, Scalar::f32, Scalar::f64}) {
    if (ir::bit_size(scalar) == width) r.float_modes[static_cast<size_t>(scalar)] = ir::Mode::keep_specials;
  }
}

void read_execution_mode(Reader& r) {
  const Instruction& in = r.in;
  switch (in[1]) {
    case spv::ExecutionModeLocalSize: r.shader.workgroup_size = {in[2], in[3], in[4]}; return;
    case spv::ExecutionModeLocalSizeId:
      r.shader.workgroup_size = {r.constant(in[2]), r.constant(in[3]), r.constant(in[4])};
      return;
    case spv::ExecutionModeSignedZeroInfNanPreserve: return preserve_specials(r, in[2]);
    case spv::ExecutionModeFPFastMathDefault:
      r.float_modes[static_cast<size_t>(r.type(in[2]).ir.scalar)] = fast_math_mode(r.constant(in[3]));
      return;
    // These ask for what every shader gets.
    case spv::ExecutionModeDenormPreserve:
    case spv::ExecutionModeRoundingModeRTE:
    case spv::ExecutionModeSubgroupUniformControlFlowKHR:
    case spv::ExecutionModeMaximallyReconvergesKHR: return;
    default: in.unsupported("ExecutionMode", in[1]);
  }
}

void read_modes(Reader& r, const Preamble& preamble) {
  std::array<uint32_t, 3>& size = r.shader.workgroup_size;
  for (const Instruction& mode : preamble.modes) {
    r.start(mode);
    if (mode[0] == preamble.entry) read_execution_mode(r);
  }
  if (preamble.workgroup_size) {
    r.start(*preamble.workgroup_size);
    const Object constant = r.object(r.in.result);
    r.require(constant.type->ir == ir::Type(Scalar::i32, 3), "WorkgroupSize is not three 32-bit integers");
    for (uint32_t axis = 0; axis < 3; ++axis) {
      r.require(constant[axis]->is_constant(), "WorkgroupSize is not known");
      size[axis] = static_cast<uint32_t>(constant[axis]->bits());
    }
  }
  const auto [least, most] = std::ranges::minmax(size);
  if (least == 0 || most > kMaxInvocations || r.shader.invocations() > kMaxInvocations) {
    throw CompileError(concat("the workgroup size ", size[0], 'x', size[1], 'x', size[2],
                              " is outside the limit of 1 to ", kMaxInvocations, " invocations"));
  }
}

}  // namespace

ir::Shader read(std::span<const uint32_t> words, const CompileOptions& options) {
  const Module module(words);
  ir::Shader shader;
  shader.name = options.entry_point;
  shader.subgroup_size = options.subgroup_size;
  Reader r(module, options, shader);

  Preamble preamble;
  Instruction next = module.first();
  for (; next.opcode != spv::OpFunction && !module.is_past_end(next); next = module.after(next)) {
    r.start(next);
    read_declaration(r, preamble);
  }
  if (preamble.entry == 0) {
    throw CompileError(
        concat("the module has no compute entry point \"", options.entry_point, '"', preamble.other_entries));
  }
  read_modes(r, preamble);
  find_constant_tables(r);
  read_functions(r, module.definition(preamble.entry, r.in, spv::OpFunction));
  return shader;
}

}  // namespace tessera::spirv
