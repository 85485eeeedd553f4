// Emits the guards of accesses with their out-of-line detours.
//
// A guard tests the whole access once, in 64 bits, so passing it also proves that the 32-bit offset did not
// wrap. The detour is exact for each element. It repeats the instruction on a bounce buffer, and so works
// for whatever instruction the access was folded into.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/x86/emitter.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;

// By the logarithm of the size.
constexpr Opcode kLoads[] = {movzx_8, movzx_16, mov, mov};
constexpr Opcode kStores[] = {mov_store8, mov_store16, mov_store, mov_store};

int32_t offset_of(const backend::Instruction& instruction) {
  return static_cast<int32_t>(find_source(instruction, Role::offset)->bits);
}

}  // namespace

// A shader does so much between one line and the next that the processor has few misses in flight. What lies
// ahead is nearly always what the next slices or workgroups want.
void Emitter::emit_prefetch(Address accessed) {
  constexpr int32_t kDistance = 3072;
  put(prefetcht0, 4, {}, accessed + kDistance);
}

void Emitter::emit_guard(const MachineInstruction& source, const Instruction& instruction) {
  Detour detour{&source, instruction, out_.make_label(), out_.make_label()};
  if (find_source(source, Role::limit)) emit_limit_test(source, instruction, detour.start);
  if (const Operand* lanes = find_source(source, Role::lanes)) {
    unsigned count = instruction.memory_size() / form_of(source).element;
    put(cmp_imm, 4, {number(*lanes)}, static_cast<int64_t>(low_mask(count)));
    out_.jump(detour.start, Condition::ne);
  }
  out_.emit(instruction);
  out_.bind(detour.resume);
  detours_.push_back(detour);
}

void Emitter::emit_limit_test(const MachineInstruction& source, const Instruction& instruction,
                              Label failed) {
  const Operand& limit = *find_source(source, Role::limit);
  const Address& address = instruction.address;
  int32_t end = offset_of(source) + static_cast<int32_t>(instruction.memory_size());
  if (limit.kind == Operand::Kind::immediate) {
    if (limit.bits < end) return out_.jump(failed);
    if (address.index == kNoRegister) return;
    put(cmp_imm, 4, {address.index}, static_cast<int32_t>((limit.bits - end) / address.scale));
    return out_.jump(failed, Condition::a);
  }
  if (address.index == kNoRegister) {
    is_slot(limit) ? put(cmp_imm, 8, {}, slot_address(limit), end) : put(cmp_imm, 8, {number(limit)}, end);
    return out_.jump(failed, Condition::b);
  }
  put(lea, 8, {kTemporary},
      address.scale == 1 ? Address{address.index, end}
                         : Address{kNoRegister, end, address.index, address.scale});
  compare_with_limit(kTemporary, limit);
  out_.jump(failed, Condition::a);
}

void Emitter::compare_with_limit(Register end, const Operand& limit) {
  if (is_slot(limit)) return put(cmp, 8, {end}, slot_address(limit));
  if (limit.is_value()) return put(cmp, 8, {end, number(limit)});
  put(cmp_imm, 8, {end}, std::min<int64_t>(limit.bits, INT32_MAX));
}

// Into kTemporary. Null means that there is none.
void Emitter::load_limit(const Operand* limit) {
  if (limit && limit->is_value()) return emit_copy(Operand::physical(kGeneral, kTemporary), *limit);
  put(mov_imm32, 4, {kTemporary}, limit ? limit->bits : -1);
}

void Emitter::pass_object(Address base, const Operand* limit) {
  put(lea, 8, {kTemporary}, base);
  put(mov_store, 8, {0, kTemporary}, in_frame(frame::kBase));
  load_limit(limit);
  put(mov_store, 8, {0, kTemporary}, in_frame(frame::kLimit));
}

// Takes a mask in any file. Null means all lanes.
void Emitter::pass_mask(const Operand* mask) {
  Address argument = in_frame(frame::kLanes);
  if (!mask) return put(mov_imm, 4, {}, argument, -1);
  if (mask->file() == kMask) return put(kmovw_store, 4, {0, number(*mask)}, argument);
  if (mask->file() == kVector) put(vmovmskps, vector_width_, {kTemporary, number(*mask)});
  put(mov_store, 4, {0, mask->file() == kVector ? kTemporary : number(*mask)}, argument);
}

void Emitter::emit_detour(const Detour& detour) {
  const MachineInstruction& source = *detour.source;
  Instruction instruction = detour.instruction;
  Address address = std::exchange(instruction.address, in_frame(frame::kBounce));
  int32_t offset = offset_of(source);
  const Operand* lanes = find_source(source, Role::lanes);
  if (!lanes)
    lanes = instruction.opcode == vmaskmovps_store ? &source.source(1) : find_source(source, Role::mask);

  out_.bind(detour.start);
  pass_object({address.base, address.displacement - offset}, find_source(source, Role::limit));
  pass_mask(source.writes || find_source(source, Role::lanes) ? lanes : nullptr);
  put(lea, 4, {kTemporary}, Address{kNoRegister, offset, address.index, address.scale});

  // An atomic comes here only when it is out of bounds, and then works on the zeros that a load gives.
  bool stores = source.writes && !info(instruction.opcode).has(kLocked);
  unsigned element = form_of(source).element;
  if (stores) out_.emit(instruction);
  out_.call(subroutine(
      {stores ? Subroutine::store : Subroutine::load, element, instruction.memory_size() / element}));
  if (!stores) out_.emit(instruction);
  out_.jump(detour.resume);
}

Label Emitter::subroutine(const Subroutine& wanted) {
  for (const auto& [routine, label] : subroutines_)
    if (routine == wanted) return label;
  return subroutines_.emplace_back(wanted, out_.make_label()).second;
}

void Emitter::load_general(Register data, unsigned size, Address from) {
  put(kLoads[std::countr_zero(size)], size == 8 ? 8 : 4, {data}, from);
}

void Emitter::store_general(Register data, unsigned size, Address to) {
  put(kStores[std::countr_zero(size)], size == 8 ? 8 : 4, {0, data}, to);
}

// Tests the lane, whose offset is in kTemporary, and leaves the base in `scratch`.
void Emitter::skip_unless_touchable(Register lane, Register scratch, unsigned size, Label disabled,
                                    Label outside) {
  put(mov, 4, {scratch}, in_frame(frame::kLanes));
  put(bt, 4, {scratch, lane});
  out_.jump(disabled, Condition::ae);
  put(lea, 8, {scratch}, Address{kTemporary, static_cast<int32_t>(size)});
  put(cmp, 8, {scratch}, in_frame(frame::kLimit));
  out_.jump(outside, Condition::a);
  put(mov, 8, {scratch}, in_frame(frame::kBase));
}

// Copies between memory and the bounce buffer. Takes the offset in kTemporary and the rest in the frame.
void Emitter::emit_partial_access(const Subroutine& access) {
  constexpr Register kData = kRax, kLane = kRcx, kScratch = kRdx;
  unsigned size = access.element;
  bool stores = access.kind == Subroutine::store;
  Address memory{kScratch, 0, kTemporary};
  Address bounce{kFrameRegister, frame::kBounce, kLane, static_cast<uint8_t>(size)};
  Label next = out_.make_label(), skip = out_.make_label();

  for (Register saved : {kData, kLane, kScratch}) put(push, 4, {saved});
  put(xor_, 4, {kLane, kLane});
  out_.bind(next);
  stores ? load_general(kData, size, bounce) : put(xor_, 4, {kData, kData});
  skip_unless_touchable(kLane, kScratch, size, skip, skip);
  stores ? store_general(kData, size, memory) : load_general(kData, size, memory);
  out_.bind(skip);
  if (!stores) store_general(kData, size, bounce);
  put(add_imm, 4, {kTemporary}, size);
  put(add_imm, 4, {kLane}, 1);
  put(cmp_imm, 4, {kLane}, access.count);
  out_.jump(next, Condition::b);
  for (Register saved : {kScratch, kLane, kData}) put(pop, 4, {saved});
  put(ret, 4);
}

}  // namespace tessera::x86
