#include "compiler/x86/builder.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tessera::x86 {
namespace {

using enum Opcode;

backend::File file_of(Class register_class) {
  return register_class <= Class::general64 ? kGeneral : register_class == Class::mask ? kMask : kVector;
}

Value rematerializable(backend::Instruction& instruction) {
  instruction.flags |= backend::kRematerializable;
  return instruction.result().value;
}

}  // namespace

Memory Memory::advanced(int32_t bytes) const {
  Memory moved = *this;
  moved.displacement += bytes;
  moved.offset += bytes;
  return moved;
}

Builder::Builder(backend::Function& function, ConstantPool& pool, bool has_avx512)
    : avx512(has_avx512), width(has_avx512 ? 64 : 32), blocks(function), pool_(pool) {
  open_scope(nullptr);
}

backend::Instruction& Builder::emit(Opcode opcode, Form form, std::span<const Operand> results,
                                    std::span<const Operand> sources) {
  backend::Instruction* instruction =
      blocks.function.new_instruction(machine_opcode(opcode), results, sources);
  set_form(*instruction, form);
  if (hoisting_to_) {
    hoisting_to_->instructions.insert(hoisting_to_->instructions.end() - 1, instruction);
  } else {
    blocks.block()->instructions.push_back(instruction);
  }
  return *instruction;
}

backend::Instruction& Builder::emit(Opcode opcode, unsigned size, Operands sources) {
  const OpcodeInfo& entry = info(opcode);
  // A first operand that may be either is the result unless the caller passes it, as memory.
  bool defines =
      entry.has(kWrites) && (entry.has(kReads) ? !entry.has(kLocked) : sources.size() < entry.operand_count);
  Operand result = defines ? new_value(file_of(entry.operand_array[0].register_class)) : Value();
  return emit(opcode, Form{.width = static_cast<uint8_t>(size)}, {&result, defines}, sources);
}

backend::Instruction& Builder::access(Opcode opcode, unsigned size, const Memory& memory, Operands sources) {
  backend::Instruction& instruction = emit(opcode, size, sources);
  address(instruction, memory);
  if (opcode != lea) (instruction.result_count ? instruction.reads : instruction.writes) = kMemory;
  return instruction;
}

void Builder::address(backend::Instruction& instruction, const Memory& memory) {
  Form form = form_of(instruction);
  form.displacement = memory.displacement;
  form.scale = memory.scale;
  form.streams = memory.streams;
  if (memory.index) add_source(instruction, Role::index, memory.index);
  if (memory.limit.kind != Operand::Kind::none) add_source(instruction, Role::limit, memory.limit);
  if (memory.lanes) add_source(instruction, Role::lanes, memory.lanes);
  if (memory.limit.kind != Operand::Kind::none || memory.lanes) {
    add_source(instruction, Role::offset, imm(memory.offset));
    form.element = memory.element;
  }
  set_form(instruction, form);
}

void Builder::add_source(backend::Instruction& instruction, Role role, Operand source) {
  blocks.function.append_source(instruction, in_role(role, source));
}

backend::Instruction& Builder::under_mask(backend::Instruction& instruction, Value mask) {
  if (!mask) return instruction;
  add_source(instruction, Role::mask, mask);
  Form form = form_of(instruction);
  form.zeroing = instruction.result_count && instruction.result().file() == kVector;
  set_form(instruction, form);
  return instruction;
}

Value Builder::zero(backend::File file) {
  Operand result = new_value(file);
  return rematerializable(emit(Opcode::zero, Form{}, {&result, 1}, {}));
}

Value Builder::integer(uint64_t value) {
  if (value == 0) return zero(kGeneral);
  Operand bits = imm(static_cast<int64_t>(value));
  return rematerializable(value >> 32 ? emit(movabs, 8, {bits}) : emit(mov_imm32, 4, {bits}));
}

// A constant is loaded ahead of the innermost loop. Most of these loads end up folded into their users.
Value Builder::load_constant(Opcode opcode, std::span<const std::byte> bytes) {
  int32_t offset = pool_.add(bytes);
  LoadedConstant& loaded = constants_[offset];
  uint32_t depth = hoisting_to_ ? hoisting_depth_ : scope().depth;
  if (loaded.value && is_open(loaded.scope) && loaded.scope.depth <= depth) return loaded.value;
  auto load = [&] {
    loaded.value = rematerializable(emit(opcode, opcode == kmovw ? 4 : width, {Operand::constant(offset)}));
  };
  if (hoisting_to_) {
    load();
    loaded.scope = {depth, scopes_[depth].serial};
    return loaded.value;
  }
  while (depth > 0 && !scopes_[depth].preheader) --depth;
  loaded.scope = hoist(depth ? depth - 1 : 0, load);
  return loaded.value;
}

Value Builder::constant(std::span<const uint64_t> elements, unsigned element) {
  if (std::all_of(elements.begin(), elements.end(), [&](uint64_t each) { return each == elements[0]; }))
    return splat(elements[0], element);
  std::array<std::byte, 64> bytes;
  for (size_t i = 0; i < elements.size(); ++i) std::memcpy(&bytes[i * element], &elements[i], element);
  return load_constant(vmovups, std::span(bytes).first(width));
}

Value Builder::splat(uint64_t value, unsigned element) {
  if (value == 0) return zero(kVector);
  std::array<std::byte, 32> bytes;
  for (size_t at = 0; at < bytes.size(); at += element) std::memcpy(&bytes[at], &value, element);
  // AVX2 has no embedded broadcast, so only a whole vector can be folded.
  if (!avx512) return load_constant(vmovups, bytes);
  return load_constant(element == 8 ? vpbroadcastq : vpbroadcastd,
                       std::span(bytes).first(std::max(element, 4u)));
}

Value Builder::constant_mask(uint32_t bits) {
  if (bits == 0) return zero(mask_file());
  if (!avx512) return dwords([&](unsigned lane) { return 0 - (bits >> lane & 1); });
  auto word = static_cast<uint16_t>(bits);
  return load_constant(kmovw, std::as_bytes(std::span(&word, 1)));
}

Value Builder::dwords(FunctionRef<uint32_t(unsigned lane)> make) {
  std::array<uint64_t, 16> elements;
  for (unsigned lane = 0; lane < lanes(); ++lane) elements[lane] = make(lane);
  return constant(std::span(elements).first(lanes()), 4);
}

Value Builder::address_of_zeros() {
  static constexpr std::array<std::byte, 64> kZeros{};
  return rematerializable(emit(lea, 8, {Operand::constant(pool_.add(kZeros))}));
}

Value Builder::address_in_frame(int32_t displacement) {
  Memory memory{Operand::physical(kGeneral, kFrameRegister), displacement};
  return rematerializable(access(lea, 8, memory, {memory.operand()}));
}

void Builder::open_scope(backend::Block* preheader) { scopes_.push_back({++scope_count_, preheader}); }

bool Builder::is_open(Scope scope) const {
  return scope.depth < scopes_.size() && scopes_[scope.depth].serial == scope.serial;
}

Scope Builder::hoist(uint32_t depth, FunctionRef<void()> body) {
  while (depth + 1 < scopes_.size() && !scopes_[depth + 1].preheader) ++depth;
  hoisting_to_ = depth + 1 < scopes_.size() ? scopes_[depth + 1].preheader : nullptr;
  hoisting_depth_ = depth;
  body();
  hoisting_to_ = nullptr;
  return {depth, scopes_[depth].serial};
}

}  // namespace tessera::x86
