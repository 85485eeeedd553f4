// Selects loads, stores, atomics and fences, and the addresses that they take.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/sm90/selector.h"

namespace tessera::sm90 {

using ir::Op;
using ir::Space;

namespace {

// Constants up to this far go into an instruction's offset, which has bits to spare for their differences.
constexpr int32_t kMaxDistance = 1 << 20;

// A value as something plus a small constant. The former is null if there is only the constant.
struct Sum {
  ir::Value rest;
  int32_t constant = 0;
};

Sum split_constant(ir::Value value) {
  auto is_small = [](ir::Value term) {
    return term->is_constant() && term->signed_value() > -kMaxDistance && term->signed_value() < kMaxDistance;
  };
  if (is_small(value)) return {nullptr, static_cast<int32_t>(value->signed_value())};
  if (value->op != Op::iadd || !is_small(value->arg(1))) return {value};
  return {value->arg(0), static_cast<int32_t>(value->arg(1)->signed_value())};
}

bool has(const ir::Instr* instr, ir::Access access) { return any(instr->access() & access); }

Access access_of(unsigned size) {
  return size == 1   ? Access::u8
         : size == 2 ? Access::u16
         : size == 4 ? Access::b32
         : size == 8 ? Access::b64
                     : Access::b128;
}

// The largest access that can be made `at` bytes into this one.
unsigned piece_size(const ir::Instr* instr, unsigned at, unsigned total) {
  const unsigned widest = instr->space() == Space::argument ? 8 : 16;
  return std::min({widest, std::bit_floor(total - at), 1U << std::countr_zero(instr->align() | at)});
}

Modifiers global_modifiers(const ir::Instr* instr) {
  if (has(instr, ir::Access::coherent | ir::Access::ordered)) return Order::gpu | Evict::normal;
  const Evict evict = has(instr, ir::Access::streaming) ? Evict::first : Evict::normal;
  return (instr->op == Op::load && has(instr, ir::Access::read_only) ? Order::constant : Order::weak) | evict;
}

// Tells the scheduler how freely the access may move.
void describe(const ir::Instr* instr, backend::Instruction& access) {
  if (has(instr, ir::Access::read_only) && instr->op == Op::load) access.reads = 0;
  if (has(instr, ir::Access::ordered)) access.writes |= access.reads;
}

Atomic atomic_of(const ir::Instr* instr) {
  if (instr->op == Op::atomic_exchange) return Atomic::exch;
  switch (instr->alu_op()) {
    case Op::imin:
    case Op::umin: return Atomic::min;
    case Op::imax:
    case Op::umax: return Atomic::max;
    case Op::iand: return Atomic::bit_and;
    case Op::ior: return Atomic::bit_or;
    case Op::ixor: return Atomic::bit_xor;
    default: return Atomic::add;
  }
}

// Whether a barrier next to this fence already does its work.
bool touches_barrier(const ir::Instr* fence) {
  for (const auto step : {&ir::Instr::next, &ir::Instr::prev}) {
    const ir::Instr* other = fence->*step;
    while (other != nullptr && other->op == Op::fence) other = other->*step;
    if (other != nullptr && other->op == Op::barrier && other->scope() >= ir::Scope::workgroup) return true;
  }
  return false;
}

}  // namespace

// An offset wraps at 32 bits but the hardware adds in 64, so x + c cannot simply be split when x may be
// negative. Adding the largest c first is safe: that lies at or just past an offset that is valid.
void Selector::plan_addresses() {
  ir::for_each(shader_.body(), [&](const ir::Instr* instr) {
    if (!instr->is(ir::Trait::addressed) || instr->space() != Space::global) return;
    const Sum offset = split_constant(instr->address().offset);
    if (offset.rest == nullptr) return;
    std::optional<int32_t>& distance = anchors_[offset.rest].distance;
    distance = std::max(distance.value_or(INT32_MIN), offset.constant);
  });
}

void Selector::place_anchor(ir::Value value) {
  if (!anchors_[value].distance) return;
  const Source distance = immediate(*anchors_[value].distance);
  const std::optional<Source> sum = is_zero(distance) ? word(value) : add_to(value, distance);
  anchors_[value].sum = sum ? *sum : add(word(value), distance);
}

Selector::Address Selector::global_address(const ir::Address& address) {
  const Sum base = split_constant(address.base), offset = split_constant(address.offset);
  Address result{immediate(0), zeros(2), static_cast<uint32_t>(base.constant + offset.constant)};
  if (offset.rest != nullptr) {
    if (offset.rest->home() == nullptr) place_anchor(offset.rest);
    result.index = anchors_[offset.rest].sum;
    result.offset -= *anchors_[offset.rest].distance;
  }
  if (base.rest == nullptr) return result;

  const Source pointer = pair(base.rest);
  if (e_.has_uniform_datapath() && is_per_warp(pointer)) {
    result.base = pointer;
  } else if (offset.rest == nullptr) {
    result.index = pointer;
  } else {
    result.index = e_.once(uint64_t{base.rest->id} << 32 | kWideAddress | offset.rest->id, [&] {
      return e_.op(Opcode::imad_wide, {e_.to_file(result.index, kGprs), immediate(1), pointer});
    });
  }
  return result;
}

// These addresses wrap as offsets do, so any term can go to any part.
Selector::Address Selector::near_address(const ir::Address& address, uint32_t start, bool takes_uniform) {
  const Sum base = split_constant(address.base), offset = split_constant(address.offset);
  Address result{immediate(0), immediate(0), start + base.constant + offset.constant};
  if (const ir::Value rest = offset.rest) {
    result.index = word(rest);
    if (takes_uniform && is_in(result.index, kUgprs)) std::swap(result.index, result.base);
    for (unsigned side = 0; side < 2 && takes_uniform && rest->op == Op::iadd && is_in(word(rest), kGprs);
         ++side) {
      if (!is_in(word(rest->arg(side)), kUgprs)) continue;
      result.base = word(rest->arg(side));
      result.index = word(rest->arg(1 - side));
    }
  }
  if (base.rest != nullptr) result.index = add(result.index, words(base.rest)[0]);
  return result;
}

Selector::Address Selector::address_of(const ir::Instr* instr) {
  switch (instr->space()) {
    case Space::global: return global_address(instr->address());
    case Space::shared:
      return near_address(instr->address(), kSharedBase, instr->op != Op::atomic_compare_exchange);
    case Space::argument: return near_address(instr->address(), kArgumentOffset, false);
    default: {
      Address address = near_address(instr->address(), 0, false);
      address.base = Source::physical(kUgprs, kStackPointer);
      return address;
    }
  }
}

// An argument at a known place is an operand, not an instruction.
bool Selector::select_argument(ir::Value instr) {
  const ir::Address address = instr->address();
  if (!address.base->is_constant() || !address.offset->is_constant() || !address.enable->equals(1))
    return false;
  const auto at = static_cast<uint32_t>(kArgumentOffset + address.base->bits() + address.offset->bits());
  if (at % 4 != 0 && !instr->type.is_scalar()) return false;
  std::vector<Source> places;
  for (unsigned i = 0; i < word_count(instr->type); ++i)
    places.push_back(Source::constant(at / 4 * 4 + 4 * i));
  define(instr, places, at % 4);
  return true;
}

Source Selector::load_piece(const ir::Instr* instr, const Address& address, unsigned at, unsigned size) {
  const Source enable = word(instr->address().enable), offset = immediate(address.offset + at);
  const Access access = access_of(size);
  if (instr->space() == Space::argument) {
    const bool fits = sign_extend(offset.bits, 16) == static_cast<int32_t>(offset.bits);
    return e_
        .emit_if(enable, Opcode::ldc,
                 {fits ? address.index : add(address.index, offset), fits ? offset : immediate(0)}, access)
        .result();
  }
  backend::Instruction& load =
      instr->space() == Space::global
          ? e_.emit(Opcode::ldg, {address.index, address.base, offset, enable},
                    access | global_modifiers(instr))
          : e_.emit_if(enable, instr->space() == Space::shared ? Opcode::lds : Opcode::ldl,
                       {address.index, address.base, offset}, access);
  describe(instr, load);
  return load.result();
}

void Selector::select_load(ir::Value instr) {
  if (instr->space() == Space::argument && select_argument(instr)) return;
  const Address address = address_of(instr);
  const unsigned total = instr->type.bytes();
  std::vector<Source> result;
  Bytes bytes;
  for (unsigned at = 0; at < total;) {
    const unsigned size = piece_size(instr, at, total);
    const Source piece = load_piece(instr, address, at, size);
    for (unsigned i = 0; i < size / 4; ++i) result.push_back(word_of(piece, i));
    for (uint8_t i = 0; i < size % 4; ++i) bytes[at % 4 + i] = {piece, i};
    at += size;
    if (size < 4 && (at % 4 == 0 || at == total)) result.push_back(gather(std::exchange(bytes, {})));
  }
  if (instr->type.scalar == Scalar::boolean) {
    for (Source& word : result)
      word = e_.op(Opcode::isetp, {word, immediate(0), truth(true)}, IntCompare::ne);
  }
  define(instr, result);
  selected_[instr].zero_extended = piece_size(instr, 0, total) == total;
}

void Selector::select_store(ir::Value instr) {
  const ir::Value value = instr->arg(ir::Role::value);
  const Selected data = selected(value);
  std::vector<Source> words(data.words.begin(), data.words.end());
  if (value->type.scalar == Scalar::boolean) {
    for (Source& word : words) word = e_.op(Opcode::sel, {immediate(0), immediate(1), negated(word)});
  }
  const Address address = address_of(instr);
  const Space space = instr->space();
  const Opcode opcode = space == Space::global   ? Opcode::stg
                        : space == Space::shared ? Opcode::sts
                                                 : Opcode::stl;
  const unsigned total = value->type.bytes();
  for (unsigned at = 0, size = 0; at < total; at += size) {
    size = piece_size(instr, at, total);
    const unsigned byte = data.byte + at % 4;
    Source piece = size > 4 ? e_.tuple(std::span(words).subspan(at / 4, size / 4), kGprs) : words[at / 4];
    if (byte != 0) piece = shift(Op::ushr, piece, immediate(8 * byte));
    const Modifiers modifiers =
        access_of(size) | (space == Space::global ? global_modifiers(instr) : Modifiers());
    e_.emit_if(word(instr->address().enable), opcode,
               {address.index, address.base, immediate(address.offset + at), piece}, modifiers);
  }
}

void Selector::select_atomic(ir::Value instr) {
  const Address address = address_of(instr);
  const bool is_wide = instr->type.bytes() == 8, is_used = uses_[instr] != 0;
  const Op op = instr->op == Op::atomic ? instr->alu_op() : instr->op;
  const bool is_signed = op == Op::imin || op == Op::imax;
  Modifiers modifiers = atomic_of(instr) | static_cast<AtomicType>(2 * is_wide + is_signed);
  Opcode opcode = Opcode::atoms;
  if (instr->space() == Space::global) {
    opcode = is_used || op == Op::atomic_exchange ? Opcode::atomg : Opcode::redg;
    if (op == Op::fadd) {
      opcode = is_used ? Opcode::atomg_fadd : Opcode::redg_fadd;
      modifiers = is_wide ? FloatAtomicType::f64 : FloatAtomicType::f32;
    }
    modifiers = modifiers | Order::gpu;
  }
  const Source data = operand(instr->arg(ir::Role::value));
  backend::Instruction& atomic =
      e_.emit_if(word(instr->address().enable), opcode,
                 {address.index, address.base, immediate(address.offset), data}, modifiers);
  if (is_used) {
    define(instr, atomic.result());
  } else if (atomic.result_count != 0 && atomic.guard() == nullptr) {
    atomic.result() = Source::physical(kGprs, kRZ);
  }
}

// These forms have no uniform base.
void Selector::select_compare_exchange(ir::Value instr) {
  const Address address = address_of(instr);
  const bool is_global = instr->space() == Space::global;
  const Source index =
      is_global && address.index.width == 1
          ? e_.op(Opcode::imad_wide, {e_.to_file(address.index, kGprs), immediate(1), address.base})
          : address.index;
  const Modifiers modifiers =
      (instr->type.bytes() == 8 ? AtomicType::u64 : AtomicType::u32) | (is_global ? Order::gpu : Order::weak);
  const Source expected = operand(instr->arg(ir::Role::expected)),
               data = operand(instr->arg(ir::Role::value));
  define(instr, e_.emit_if(word(instr->address().enable), is_global ? Opcode::atomg_cas : Opcode::atoms_cas,
                           {index, immediate(address.offset), expected, data}, modifiers)
                    .result());
}

// A warp's accesses to shared memory, and to its own L1 cache, happen in order. BAR is a fence for the
// workgroup.
void Selector::select_fence(ir::Value instr) {
  const ir::Scope scope = instr->scope();
  const bool orders_global = any(instr->orders() & ir::Orders::global);
  if (orders_global && scope == ir::Scope::device) {
    e_.emit(Opcode::membar, {}, FenceScope::gpu);
    for (const Opcode opcode : {Opcode::errbar, Opcode::cgaerrbar, Opcode::cctl_ivall}) e_.emit(opcode, {});
  } else if (orders_global && scope == ir::Scope::workgroup && instr->op == Op::fence &&
             !touches_barrier(instr)) {
    e_.emit(Opcode::membar, {}, FenceScope::cta);
  }
  const bool waits =
      instr->op == Op::barrier && scope >= ir::Scope::workgroup && shader_.invocations() > kWarpSize;
  backend::Instruction& order = e_.emit(waits ? Opcode::bar : Opcode::nop, {});
  // Arithmetic and reads of memory that never changes may cross it.
  order.flags = backend::kSideEffect;
  order.writes = kGlobalMemory | kSharedMemory | kOrder;
}

}  // namespace tessera::sm90
