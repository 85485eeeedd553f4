// Emits blocks, copies and the instructions of the table, choosing among forms now that registers are known.
#include <algorithm>
#include <utility>

#include "compiler/x86/emitter.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;

constexpr Register kCalleeSaved[] = {kRbx, kRbp, kR12, kR13, kR14, kR15};
constexpr unsigned kLoopAlignment = 32;

using Sources = std::array<const Operand*, 4>;

bool holds(const Operand* source, const Operand& result) {
  return source->is_register() && !is_memory(*source) && source->reg == result.reg;
}

// Takes the addend and the factors as the 231 form has them. Reorders them so that the first is in the
// result's register if any is, and only the last is in memory, and returns the form that then applies.
Opcode order_fused(Opcode form231, const Operand& result, Sources& sources) {
  auto [addend, a, b, unused] = sources;
  if (is_memory(*a) || holds(b, result)) std::swap(a, b);
  auto earlier = [&](int by) { return static_cast<Opcode>(static_cast<int>(form231) - by); };
  if (is_memory(*addend)) {
    sources = {a, b, addend};
    return earlier(1);
  }
  if (holds(a, result) && !holds(addend, result)) {
    sources = {a, addend, b};
    return earlier(2);
  }
  sources = {addend, a, b};
  return form231;
}

}  // namespace

Emitter::Emitter(const backend::Function& function, const backend::Allocation& allocation, ConstantPool& pool,
                 unsigned vector_width, bool keep_listing)
    : function_(function), pool_(pool), vector_width_(vector_width), out_(vector_width == 64, keep_listing) {
  // The small slots come first, where a one-byte displacement reaches more of them.
  uint32_t size = -frame::kSlots;
  for (backend::File file : {kGeneralSlots, kMaskSlots, kVectorSlots}) {
    size = align_up(size + allocation.used[file] * (file == kVectorSlots ? vector_width : 8), 64u);
    slots_start_[file] = -static_cast<int32_t>(size);
  }
  frame_size_ = size;
}

Code Emitter::run() {
  const std::vector<backend::Block*>& blocks = function_.blocks;
  for (const backend::Block* block : blocks)
    while (block_labels_.size() <= block->index) block_labels_.push_back(out_.make_label());
  for (size_t i = 0; i < blocks.size(); ++i) {
    block_ = blocks[i];
    next_block_ = i + 1 < blocks.size() ? blocks[i + 1] : nullptr;
    if (block_->loop == block_ && !block_->cold) out_.align(kLoopAlignment);
    out_.bind(block_labels_[block_->index]);
    for (const MachineInstruction* instruction : block_->instructions) emit(*instruction);
  }
  uint32_t instruction_count = out_.instruction_count();
  for (const Detour& detour : detours_) emit_detour(detour);
  for (const LaneDetour& detour : lane_detours_) emit_detour(detour);
  for (const auto& [routine, label] : subroutines_) {
    out_.bind(label);
    switch (routine.kind) {
      case Subroutine::load:
      case Subroutine::store: emit_partial_access(routine); break;
      case Subroutine::scatter: emit_exact_scatter(routine); break;
      default: emit_exact_gather(routine);
    }
  }
  return {out_.finish(pool_), out_.listing(), instruction_count, frame_size_};
}

void Emitter::emit(const MachineInstruction& instruction) {
  if (instruction.opcode == backend::kCopy) return emit_copy(instruction.result(), instruction.source(0));
  if (instruction.opcode == backend::kSwap) return emit_swap(instruction.result(0), instruction.result(1));
  if (instruction.opcode == backend::kJump) return emit_jump(block_->successors[0]);
  switch (opcode_of(instruction)) {
    case enter: return emit_enter();
    case leave: return emit_leave();
    case zero: return emit_zero(instruction.result());
    case fence: return;
    case gather_words:
    case scatter_words:
    case gather: return emit_by_lane(instruction);
    case scatter: return emit_scatter(instruction);
    case div: put(xor_, 4, {kRdx, kRdx}); break;
    default: break;
  }
  emit_table_entry(instruction);
  emit_consumer(instruction);
}

void Emitter::emit_table_entry(const MachineInstruction& instruction) {
  Opcode opcode = opcode_of(instruction);
  const OpcodeInfo& entry = info(opcode);
  unsigned count = entry.operand_count - first_source_position(instruction);
  Sources sources{};
  for (unsigned i = 0; i < count; ++i) sources[i] = &instruction.source(i);

  bool commutable = instruction.has(backend::kCommutable);
  if (entry.has(kFused)) {
    opcode = order_fused(opcode, instruction.result(), sources);
  } else if (entry.has(kCommutative)) {
    if (is_memory(*sources[count - 2]) || (commutable && holds(sources[1], instruction.result())))
      std::swap(sources[count - 2], sources[count - 1]);
  }

  Instruction bound = bind_operands(instruction, std::span(sources).first(count));
  bound.opcode = opcode;
  if (commutable && !holds(sources[0], instruction.result())) {
    bound.registers[0] = number(instruction.result());
    if (emit_as_lea(bound, number(*sources[0]))) return;
    emit_copy(instruction.result(), *sources[0]);
  }
  // Of the accesses that walk through a line, the first will do.
  if (form_of(instruction).streams &&
      static_cast<unsigned>(bound.address.displacement) % 64 < bound.memory_size())
    emit_prefetch(bound.address);
  if (form_of(instruction).element) return emit_guard(instruction, bound);
  out_.emit(bound);
}

Instruction Emitter::bind_operands(const MachineInstruction& instruction,
                                   std::span<const Operand* const> sources) const {
  Form form = form_of(instruction);
  Instruction bound{.opcode = opcode_of(instruction), .width = form.width};
  unsigned position = first_source_position(instruction);
  if (position) bound.registers[0] = number(instruction.result());
  for (const Operand* source : sources) {
    if (is_memory(*source)) {
      bound.memory = true;
      bound.address = address_of(instruction, *source);
    } else if (source->kind == Operand::Kind::immediate) {
      bound.immediate = source->bits;
    } else {
      bound.registers[position] = number(*source);
    }
    ++position;
  }
  if (const Operand* mask = find_source(instruction, Role::mask)) bound.mask = number(*mask);
  bound.zeroing = form.zeroing;
  bound.broadcast = form.broadcast;
  return bound;
}

// Saves the copy before a two-address instruction, if lea computes the same.
bool Emitter::emit_as_lea(const Instruction& instruction, Register source) {
  Address sum{source};
  if (instruction.opcode == add && !instruction.memory) {
    sum.index = instruction.registers[1];
  } else if (instruction.opcode == add_imm) {
    sum.displacement = static_cast<int32_t>(instruction.immediate);
  } else {
    return false;
  }
  put(lea, instruction.width, {instruction.registers[0]}, sum);
  return true;
}

void Emitter::emit_consumer(const MachineInstruction& instruction) {
  Form form = form_of(instruction);
  Condition condition = form.condition;
  if (form.consumer == Consumer::none) return;
  if (form.consumer == Consumer::branch) return emit_branch(condition);

  const Operand& result = instruction.result();
  if (form.consumer == Consumer::set) {
    out_.emit({.opcode = set, .width = 4, .registers = {number(result)}, .condition = condition});
    return put(movzx_8, 4, {number(result), number(result)});
  }
  const Operand* moved = find_source(instruction, Role::if_true);
  const Operand* kept = find_source(instruction, Role::if_false);
  if (holds(moved, result)) {
    std::swap(moved, kept);
    condition = !condition;
  }
  emit_copy(result, *kept);
  out_.emit(
      {.opcode = cmov, .width = 8, .registers = {number(result), number(*moved)}, .condition = condition});
}

void Emitter::emit_branch(Condition condition) {
  const backend::Block* taken = block_->successors[0];
  const backend::Block* other = block_->successors[1];
  // With neither side next, the conditional jump should be the one that closes a loop.
  if (taken == next_block_ || (other != next_block_ && other->loop == other)) {
    std::swap(taken, other);
    condition = !condition;
  }
  out_.jump(block_labels_[taken->index], condition);
  emit_jump(other);
}

void Emitter::emit_jump(const backend::Block* target) {
  if (target != next_block_) out_.jump(block_labels_[target->index]);
}

void Emitter::emit_copy(const Operand& to, const Operand& from) {
  backend::File file = std::min(to.file(), from.file());
  unsigned width = file == kGeneral ? 8 : file == kVector ? vector_width_ : 4;
  Opcode load = file == kGeneral ? mov : file == kVector ? vmovups : kmovw;
  Opcode store = file == kGeneral ? mov_store : file == kVector ? vmovups_store : kmovw_store;
  if (is_slot(to)) return put(store, width, {0, number(from)}, slot_address(to));
  if (is_slot(from)) return put(load, width, {number(to)}, slot_address(from));
  if (to.reg != from.reg) put(load, width, {number(to), number(from)});
}

void Emitter::emit_swap(const Operand& first, const Operand& second) {
  Register a = number(first), b = number(second);
  if (first.file() == kGeneral) return put(xchg, 8, {a, b});
  for (Register result : {a, b, a})
    put(first.file() == kVector ? vpxor : kxorw, first.file() == kVector ? vector_width_ : 4, {result, a, b});
}

void Emitter::emit_zero(const Operand& result) {
  Register cleared = number(result);
  if (result.file() == kGeneral) return put(xor_, 4, {cleared, cleared});
  put(result.file() == kVector ? vpxor : kxorw, result.file() == kVector ? 16 : 4,
      {cleared, cleared, cleared});
}

void Emitter::emit_enter() {
  for (Register saved : kCalleeSaved) put(push, 4, {saved});
  put(lea, 8, {kFrameRegister}, Address{kRsi, static_cast<int32_t>(frame_size_)});
}

void Emitter::emit_leave() {
  for (size_t i = std::size(kCalleeSaved); i-- > 0;) put(pop, 4, {kCalleeSaved[i]});
  put(vzeroupper, 4);
  put(ret, 4);
}

Address Emitter::address_of(const MachineInstruction& instruction, const Operand& operand) const {
  if (is_slot(operand)) return slot_address(operand);
  if (operand.kind == Operand::Kind::constant) return {kConstantPool, static_cast<int32_t>(operand.bits)};
  Form form = form_of(instruction);
  const Operand* index = find_source(instruction, Role::index);
  return {operand.is_register() ? number(operand) : kNoRegister, form.displacement,
          index ? number(*index) : kNoRegister, form.scale};
}

Address Emitter::slot_address(const Operand& slot) const {
  unsigned size = slot.file() == kVectorSlots ? vector_width_ : 8;
  return in_frame(slots_start_[slot.file()] + static_cast<int32_t>(slot.reg * size));
}

Code emit_code(const backend::Function& function, const backend::Allocation& allocation, ConstantPool& pool,
               unsigned vector_width, bool keep_listing) {
  return Emitter(function, allocation, pool, vector_width, keep_listing).run();
}

}  // namespace tessera::x86
