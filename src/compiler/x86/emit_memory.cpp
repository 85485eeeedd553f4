// Emits the guards of accesses with their out-of-line detours, and gathers and scatters.
//
// A guard tests the whole access once, in 64 bits, so passing it also proves that the 32-bit offset did not
// wrap. The detour is exact for each element. It repeats the instruction on a bounce buffer, and so works
// for whatever instruction the access was folded into.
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
constexpr Opcode kInserts[] = {vpinsrb, vpinsrw, vpinsrd, vpinsrq};
constexpr Opcode kExtracts[] = {vpextrb, vpextrw, vpextrd, vpextrq};

constexpr unsigned kLanesPerXmm = 4;

int32_t offset_of(const backend::Instruction& instruction) {
  return static_cast<int32_t>(find_source(instruction, Role::offset)->bits);
}

// Which element of an xmm register vpinsr and vpextr must name for the `nth` lane that it holds.
unsigned element_position(unsigned nth, unsigned element) { return element < 4 ? nth * 4 / element : nth; }

}  // namespace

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
  auto compare_with_limit = [&](Opcode opcode, Registers registers, int64_t immediate) {
    is_slot(limit) ? put(opcode, 8, registers, slot_address(limit), immediate)
                   : put(opcode, 8, registers, immediate);
  };
  if (address.index == kNoRegister) {
    compare_with_limit(cmp_imm, {number(limit)}, end);
    return out_.jump(failed, Condition::b);
  }
  put(lea, 8, {kTemporary},
      address.scale == 1 ? Address{address.index, end}
                         : Address{kNoRegister, end, address.index, address.scale});
  compare_with_limit(cmp, {kTemporary, number(limit)}, 0);
  out_.jump(failed, Condition::a);
}

void Emitter::emit_detour(const Detour& detour) {
  const MachineInstruction& source = *detour.source;
  Instruction instruction = detour.instruction;
  Address address = std::exchange(instruction.address, in_frame(frame::kBounce));
  int32_t offset = offset_of(source);
  auto pass = [&](int32_t argument) { put(mov_store, 8, {0, kTemporary}, in_frame(argument)); };

  out_.bind(detour.start);
  put(lea, 8, {kTemporary}, Address{address.base, address.displacement - offset});
  pass(frame::kBase);
  const Operand* limit = find_source(source, Role::limit);
  if (limit && limit->is_value()) {
    emit_copy(Operand::physical(kGeneral, kTemporary), *limit);
  } else {
    put(mov_imm32, 4, {kTemporary}, limit ? limit->bits : -1);
  }
  pass(frame::kLimit);
  pass_enabled_lanes(source, instruction);
  put(lea, 4, {kTemporary}, Address{kNoRegister, offset, address.index, address.scale});

  // An atomic comes here only when it is out of bounds, and then works on the zeros that a load gives.
  bool stores = source.writes && !info(instruction.opcode).has(kLocked);
  unsigned element = form_of(source).element;
  if (stores) out_.emit(instruction);
  out_.call(partial_access(element, instruction.memory_size() / element, stores));
  if (!stores) out_.emit(instruction);
  out_.jump(detour.resume);
}

void Emitter::pass_enabled_lanes(const MachineInstruction& source, const Instruction& instruction) {
  Address argument = in_frame(frame::kLanes);
  if (const Operand* lanes = find_source(source, Role::lanes)) {
    put(mov_store, 4, {0, number(*lanes)}, argument);
  } else if (instruction.opcode == vmaskmovps_store) {
    put(vmovmskps, vector_width_, {kTemporary, instruction.registers[1]});
    put(mov_store, 4, {0, kTemporary}, argument);
  } else if (instruction.mask && source.writes) {
    put(kmovw_store, 4, {0, instruction.mask}, argument);
  } else {
    put(mov_imm, 4, {}, argument, -1);
  }
}

Label Emitter::partial_access(unsigned element, unsigned count, bool stores) {
  for (const PartialAccess& access : partial_accesses_)
    if (access.element == element && access.count == count && access.stores == stores) return access.label;
  return partial_accesses_.emplace_back(PartialAccess{element, count, stores, out_.make_label()}).label;
}

// Takes the offset in kTemporary and the rest in the frame. Keeps every other register.
void Emitter::emit_partial_access(const PartialAccess& access) {
  constexpr Register kData = kRax, kLane = kRcx, kScratch = kRdx;
  int32_t size = static_cast<int32_t>(access.element);
  unsigned width = size == 8 ? 8 : 4;
  auto load = [&](Address from) { put(kLoads[std::countr_zero(access.element)], width, {kData}, from); };
  auto store = [&](Address to) { put(kStores[std::countr_zero(access.element)], width, {0, kData}, to); };
  Address memory{kScratch, 0, kTemporary};
  Address bounce{kFrameRegister, frame::kBounce, kLane, static_cast<uint8_t>(size)};
  Label next = out_.make_label(), skip = out_.make_label();

  out_.bind(access.label);
  for (Register saved : {kData, kLane, kScratch}) put(push, 4, {saved});
  put(xor_, 4, {kLane, kLane});
  out_.bind(next);
  access.stores ? load(bounce) : put(xor_, 4, {kData, kData});
  put(mov, 4, {kScratch}, in_frame(frame::kLanes));
  put(bt, 4, {kScratch, kLane});
  out_.jump(skip, Condition::ae);
  put(lea, 8, {kScratch}, Address{kTemporary, size});
  put(cmp, 8, {kScratch}, in_frame(frame::kLimit));
  out_.jump(skip, Condition::a);
  put(mov, 8, {kScratch}, in_frame(frame::kBase));
  access.stores ? store(memory) : load(memory);
  out_.bind(skip);
  if (!access.stores) store(bounce);
  put(add_imm, 4, {kTemporary}, size);
  put(add_imm, 4, {kLane}, 1);
  put(cmp_imm, 4, {kLane}, access.count);
  out_.jump(next, Condition::b);
  for (Register saved : {kScratch, kLane, kData}) put(pop, 4, {saved});
  put(ret, 4);
}

// Returns the index of the source after the places.
unsigned Emitter::store_places(const MachineInstruction& instruction) {
  unsigned count = instruction.source(0).is_register() ? 1 : 2;
  for (unsigned i = 0; i < count; ++i) {
    put(vmovups_store, vector_width_, {0, number(instruction.source(1 + i))},
        in_frame(frame::kPlaces + static_cast<int32_t>(i * vector_width_)));
  }
  return 1 + count;
}

Address Emitter::lane_address(const MachineInstruction& instruction, unsigned lane) {
  const Operand& base = instruction.source(0);
  unsigned size = base.is_register() ? 4 : 8;
  put(mov, size, {kTemporary}, in_frame(frame::kPlaces + static_cast<int32_t>(lane * size)));
  int32_t displacement = form_of(instruction).displacement;
  return base.is_register() ? Address{number(base), displacement, kTemporary}
                            : Address{kTemporary, displacement};
}

// On Zen 5 these take as long as a scalar access for each lane, but are far shorter and take a mask.
void Emitter::emit_words_by_lane(const MachineInstruction& instruction) {
  constexpr int32_t kHalfBias = 1 << 30;
  Address address{number(instruction.source(0)), form_of(instruction).displacement,
                  number(instruction.source(1))};
  if (address.base != kFrameRegister) {
    put(lea, 8, {kTemporary}, Address{address.base, kHalfBias});
    address = {kTemporary, address.displacement + kHalfBias, address.index};
  }
  // The instruction clears its mask as it goes.
  const Operand& pending = instruction.results().back();
  Register mask = number(pending);
  if (const Operand* enabled = find_source(instruction, Role::mask)) {
    emit_copy(pending, *enabled);
  } else {
    pending.file() == kMask ? put(kxnorw, 4, {mask, 0, 0}) : put(vpcmpeqd, vector_width_, {mask, mask, mask});
  }
  Instruction access{.width = static_cast<uint8_t>(vector_width_), .memory = true, .address = address};
  if (pending.file() == kMask) access.mask = mask;
  if (instruction.writes) {
    access.opcode = vpscatterdd;
    access.registers = {0, number(instruction.source(2))};
  } else {
    emit_zero(instruction.result());
    access.opcode = access.mask ? vpgatherdd_mask : vpgatherdd;
    access.registers = {number(instruction.result()), 0, access.mask ? Register{0} : mask};
  }
  out_.emit(access);
}

void Emitter::emit_gather(const MachineInstruction& instruction) {
  store_places(instruction);
  unsigned element = form_of(instruction).element;
  unsigned count = instruction.result_count - 1, lanes = kLanesPerXmm / count;
  Register temporary = number(instruction.result(count));
  for (unsigned part = 0; part < vector_width_ / 16; ++part) {
    for (unsigned i = 0; i < count; ++i) {
      Register result = number(instruction.result(i)), xmm = part ? temporary : result;
      unsigned first = part * kLanesPerXmm + i * lanes;
      if (element == 16) {
        Address from = lane_address(instruction, first);
        part ? put(vinserti128, vector_width_, {result, result}, from, part)
             : put(vmovups, 16, {result}, from);
        continue;
      }
      if (element < 4) put(vpxor, 16, {xmm, xmm, xmm});
      for (unsigned nth = 0; nth < lanes; ++nth) {
        Address from = lane_address(instruction, first + nth);
        if (nth == 0 && element >= 4) {
          put(element == 4 ? vmovd : vmovq_load, 16, {xmm}, from);
        } else {
          put(kInserts[std::countr_zero(element)], 16, {xmm, xmm}, from, element_position(nth, element));
        }
      }
      if (part) put(vinserti128, vector_width_, {result, result, xmm}, part);
    }
  }
}

void Emitter::emit_scatter(const MachineInstruction& instruction) {
  std::span<const Operand> data = instruction.sources().subspan(store_places(instruction));
  unsigned element = form_of(instruction).element;
  unsigned lanes = kLanesPerXmm / data.size();
  for (unsigned part = 0; part < vector_width_ / 16; ++part) {
    for (unsigned i = 0; i < data.size(); ++i) {
      Register xmm = number(part ? instruction.result() : data[i]);
      if (part) put(vextracti128, vector_width_, {xmm, number(data[i])}, part);
      for (unsigned nth = 0; nth < lanes; ++nth) {
        Address to = lane_address(instruction, part * kLanesPerXmm + i * lanes + nth);
        if (nth == 0 && element >= 4) {
          put(element == 4 ? vmovd_out : element == 8 ? vmovq_store : vmovups_store, 16, {0, xmm}, to);
        } else {
          put(kExtracts[std::countr_zero(element)], 16, {0, xmm}, to, element_position(nth, element));
        }
      }
    }
  }
}

}  // namespace tessera::x86
