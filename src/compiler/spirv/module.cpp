#include "compiler/spirv/module.h"

#include <algorithm>

#include "compiler/size_limits.h"
#include "compiler/spirv/grammar.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

constexpr std::array<uint32_t, 18> kKnownDecorations = {
    spv::DecorationNoContraction,  spv::DecorationFPFastMathMode,
    spv::DecorationSpecId,         spv::DecorationBlock,
    spv::DecorationBufferBlock,    spv::DecorationRowMajor,
    spv::DecorationArrayStride,    spv::DecorationMatrixStride,
    spv::DecorationBuiltIn,        spv::DecorationAliased,
    spv::DecorationVolatile,       spv::DecorationCoherent,
    spv::DecorationNonWritable,    spv::DecorationBinding,
    spv::DecorationDescriptorSet,  spv::DecorationOffset,
    spv::DecorationFPRoundingMode, spv::DecorationSaturatedToLargestFloat8NormalConversionEXT};

size_t slot_of(uint32_t decoration) {
  return std::ranges::find(kKnownDecorations, decoration) - kKnownDecorations.begin();
}

uint64_t key_of(Id id, uint32_t member) { return uint64_t{id} << 32 | member; }

}  // namespace

std::string Instruction::string(uint32_t index) const {
  std::string text;
  for (uint32_t byte = 0;; ++byte) {
    require(index + byte / 4 < size(), "a string does not end");
    const auto character = static_cast<char>(operands[index + byte / 4] >> byte % 4 * 8);
    if (character == 0) return text;
    text += character;
  }
}

void Instruction::fail(std::string_view fault) const {
  const char* name = opcode_info(opcode).name;
  throw CompileError(concat(name != nullptr ? name : concat("opcode ", opcode),
                            result != 0 ? concat(" %", result) : "", " at word ", position, ": ", fault));
}

void Instruction::unsupported(std::string_view kind, uint32_t value) const {
  fail(concat(kind, ' ', enumerant_name(kind, value), " is not supported"));
}

std::optional<uint32_t> Decorations::find(spv::Decoration decoration) const {
  const size_t slot = slot_of(decoration);
  return (present_ >> slot & 1) != 0 ? std::optional(operands_[slot]) : std::nullopt;
}

void Decorations::add(uint32_t decoration, uint32_t operand) {
  const size_t slot = slot_of(decoration);
  if (slot == operands_.size()) return;
  present_ |= 1u << slot;
  operands_[slot] = operand;
}

void Decorations::add_all(const Decorations& group) {
  for (size_t slot = 0; slot < operands_.size(); ++slot) {
    if ((group.present_ >> slot & 1) != 0) add(kKnownDecorations[slot], group.operands_[slot]);
  }
}

Module::Module(std::span<const uint32_t> words) : words_(words) {
  check_header();
  definitions_.resize(words[3]);
  decorated_.resize(words[3]);
  for (Instruction instruction = first(); !is_past_end(instruction); instruction = after(instruction)) {
    record(instruction);
  }
}

void Module::check_header() const {
  if (words_.size() < kHeaderWords || words_[0] != spv::MagicNumber) {
    throw CompileError("not a SPIR-V module: it does not start with SPIR-V's header");
  }
  if (words_.size_bytes() > kMaxModuleBytes) {
    throw CompileError(concat("the module's size is over the limit of ", kMaxModuleBytes, " bytes"));
  }
  const uint32_t major = words_[1] >> 16;
  const uint32_t minor = words_[1] >> 8 & 0xff;
  if (major != 1 || minor > 6) throw CompileError(concat("SPIR-V ", major, '.', minor, " is not supported"));
  if (words_[3] > kMaxIdBound) {
    throw CompileError(concat("the ID bound ", words_[3], " is over the limit of ", kMaxIdBound));
  }
}

Instruction Module::at(uint32_t position) const {
  if (position >= words_.size()) return {spv::OpFunctionEnd, position, position};
  const uint32_t count = words_[position] >> spv::WordCountShift;
  Instruction instruction{words_[position] & spv::OpCodeMask, position, position + count};
  const OpcodeInfo info = opcode_info(instruction.opcode);
  instruction.require(info.name != nullptr, "there is no such instruction");
  instruction.require(count >= 1u + info.has_type + info.has_result, "its word count is too small");
  instruction.require(instruction.end <= words_.size(), "it runs past the module's end");
  ++position;
  if (info.has_type) instruction.type = words_[position++];
  if (info.has_result) {
    instruction.result = words_[position++];
    instruction.require(instruction.result != 0 && instruction.result < bound(), "its id is out of bounds");
  }
  instruction.operands = {words_.data() + position, instruction.end - position};
  return instruction;
}

void Module::record(const Instruction& in) {
  if (in.result != 0) {
    in.require(definitions_[in.result] == 0, "its id is defined twice");
    definitions_[in.result] = in.position;
  }
  switch (in.opcode) {
    case spv::OpMemberName: member_names_[in[0]] = in.position; return;
    case spv::OpExtInstImport: instruction_sets_[in.result] = in.string(0); return;
    case spv::OpName: names_[in[0]] = in.position; return;
    case spv::OpDecorate: return decorations_for(in, in[0]).add(in[1], in.size() > 2 ? in[2] : 0);
    case spv::OpMemberDecorate:
      return decorations_for(in, in[0], in[1]).add(in[2], in.size() > 3 ? in[3] : 0);
    case spv::OpGroupDecorate:
      for (uint32_t i = 1; i < in.size(); ++i) decorations_for(in, in[i]).add_all(decorations(in[0]));
      return;
    case spv::OpGroupMemberDecorate:
      for (uint32_t i = 1; i < in.size(); i += 2) {
        decorations_for(in, in[i], in[i + 1]).add_all(decorations(in[0]));
      }
      return;
    default: return;
  }
}

Instruction Module::definition(Id id, const Instruction& user, uint32_t opcode) const {
  if (id >= bound() || definitions_[id] == 0) user.fail(concat('%', id, " is not defined"));
  const Instruction found = at(definitions_[id]);
  if (opcode != spv::OpNop && found.opcode != opcode) {
    user.fail(concat('%', id, " is not an ", opcode_info(opcode).name));
  }
  return found;
}

bool Module::is_annotation(const Instruction& in) const {
  if (in.opcode != spv::OpExtInst && in.opcode != spv::OpExtInstWithForwardRefsKHR) {
    return in.opcode == spv::OpLine || in.opcode == spv::OpNoLine;
  }
  return instruction_set(in).starts_with("NonSemantic.");
}

std::string_view Module::instruction_set(const Instruction& extended) const {
  definition(extended[0], extended, spv::OpExtInstImport);
  return instruction_sets_.at(extended[0]);
}

Decorations& Module::decorations_for(const Instruction& user, Id id, uint32_t member) {
  user.require(id < bound(), "its target is out of bounds");
  user.require(decorations_.size() < kMaxInstructions, "there are more decorations than the limit");
  decorated_[id] = true;
  return decorations_[key_of(id, member)];
}

const Decorations& Module::decorations(Id id, uint32_t member) const {
  if (id >= bound() || !decorated_[id]) return none_;
  const auto found = decorations_.find(key_of(id, member));
  return found != decorations_.end() ? found->second : none_;
}

std::string Module::member_name(Id structure) const {
  const auto found = member_names_.find(structure);
  return found != member_names_.end() ? at(found->second).string(2) : std::string();
}

std::string Module::name(Id id) const {
  const auto found = names_.find(id);
  return found != names_.end() ? at(found->second).string(1) : std::string();
}

}  // namespace tessera::spirv
