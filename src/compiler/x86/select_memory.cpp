// Selects addresses, loads, stores and atomics.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/x86/selector.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

// Leaves room to add a few of them in a displacement.
constexpr uint64_t kMaxDisplacement = 1 << 28;

bool is_checked(ir::Value access) { return !access->address().limit->equals(ir::kNoLimit); }

bool is_streaming(ir::Value access) {
  return access->space() == ir::Space::global &&
         (is_checked(access) || any(access->access() & ir::Access::streaming));
}

bool has_constant(ir::Value value, Op op) { return value->op == op && value->arg(1)->is_constant(); }

unsigned size_class(ir::Type type) { return std::countr_zero(ir::byte_size(type.scalar)); }

// Keeps a volatile or atomic access whole and in its place.
backend::Instruction& order(ir::Value access, backend::Instruction& instruction) {
  if (any(access->access() & ir::Access::ordered)) instruction.flags |= backend::kFence;
  return instruction;
}

}  // namespace

// The base and its constant part.
Memory Selector::base_of(ir::Value access) {
  Memory memory;
  ir::Value base = access->address().base;
  auto take = [&](ir::Value constant) {
    if (constant->bits() + kMaxDisplacement >= 2 * kMaxDisplacement) return false;
    memory.displacement = static_cast<int32_t>(constant->bits());
    return true;
  };
  if (access->space() == ir::Space::global) {
    if (has_constant(base, Op::iadd) && take(base->arg(1))) base = base->arg(0);
    memory.base = general(base);
    return memory;
  }
  memory.base =
      access->space() == ir::Space::argument ? arguments_ : Operand::physical(kGeneral, kFrameRegister);
  if (base->is_constant() && take(base)) return memory;
  if (has_constant(base, Op::iadd) && take(base->arg(1))) base = base->arg(0);
  memory.base = b_.load(lea, 8, {.base = memory.base, .index = general(base)});
  return memory;
}

// The offset's arithmetic moves into the address where it cannot wrap, or where the guard would notice.
Memory Selector::memory_of(ir::Value access, Scalar element) {
  Memory memory = base_of(access);
  ir::Address address = access->address();
  bool checked = is_checked(access);
  if (checked) {
    memory.limit = limit_of(access);
    memory.element = static_cast<uint8_t>(ir::byte_size(element));
  }
  memory.streams = (access->op == Op::load_lanes || access->op == Op::store_lanes) && is_streaming(access);
  bool detours_exactly = checked && access->has(ir::Attribute::access);
  auto folds = [&](ir::Value value, Op op, uint64_t largest) {
    return has_constant(value, op) && value->arg(1)->bits() <= largest &&
           (detours_exactly || any(value->mode & ir::Mode::no_wrap));
  };
  ir::Value offset = address.offset;
  if (offset->is_constant() && offset->bits() <= kMaxDisplacement)
    return memory.advanced(static_cast<int32_t>(offset->bits()));
  if (folds(offset, Op::iadd, kMaxDisplacement)) {
    memory = memory.advanced(static_cast<int32_t>(offset->arg(1)->bits()));
    offset = offset->arg(0);
  }
  if (folds(offset, Op::ishl, 3)) {
    memory.scale = static_cast<uint8_t>(1 << offset->arg(1)->bits());
    offset = offset->arg(0);
  }
  memory.index = general(offset);
  return memory;
}

Operand Selector::limit_of(ir::Value access) {
  ir::Value limit = access->address().limit;
  return limit->is_constant() ? imm(static_cast<int64_t>(limit->bits())) : general(limit);
}

// Null if all are.
Value Selector::enabled_lanes(ir::Value access) {
  ir::Value enable = access->address().enable;
  return enable->equals(1) ? Value() : mask(enable);
}

void Selector::select_load(ir::Value instr) {
  static constexpr Opcode kToGeneral[] = {movzx_8, movzx_16, mov, mov};
  static constexpr Opcode kToVector[] = {vpbroadcastb, vpbroadcastw, vpbroadcastd, vpbroadcastq};
  Memory memory = memory_of(instr, instr->type.scalar);
  unsigned size = size_class(instr->type);
  auto load = [&](Opcode opcode, unsigned width) {
    return order(instr, b_.access(opcode, width, memory, {memory.operand()})).result().value;
  };
  if (needs_general_[instr] && !ir::is_float(instr->type.scalar)) {
    define_general(instr, load(kToGeneral[size], is_wide(instr) ? 8 : 4));
    forms_[instr].zero_extended = true;
  } else if (instr->type.bits() < 32) {
    define_packed(instr, load(kToVector[size], b_.width / 2));
  } else {
    Value value = load(kToVector[size], b_.width);
    define(instr, {value, is_wide(instr) ? value : Value()});
  }
}

void Selector::select_store(ir::Value instr) {
  static constexpr Opcode kFromGeneral[] = {mov_store8, mov_store16, mov_store, mov_store};
  ir::Value data = instr->arg(ir::Role::value);
  Memory memory = memory_of(instr, data->type.scalar);
  if (is_in_vectors(data) && data->type.bits() >= 32) {
    order(instr,
          b_.access(is_wide(data) ? vmovq_store : vmovd_out, 16, memory, {memory.operand(), word(data)}));
  } else {
    Opcode opcode = kFromGeneral[size_class(data->type)];
    order(instr, b_.access(opcode, is_wide(data) ? 8 : 4, memory, {memory.operand(), general(data)}));
  }
}

void Selector::select_load_lanes(ir::Value instr) {
  Memory memory = memory_of(instr, instr->type.scalar);
  Value enabled = enabled_lanes(instr);
  if (instr->type.bits() < 32) return load_narrow_lanes(instr, memory, enabled);
  bool wide = is_wide(instr);
  Lanes masks = wide && enabled ? split_mask(enabled) : Lanes{enabled};
  auto load_half = [&](unsigned half) {
    Memory from = memory.advanced(static_cast<int32_t>(half * b_.width));
    auto load = [&](Opcode opcode, Builder::Operands sources, Value write_mask = {}) {
      return b_.under_mask(order(instr, b_.access(opcode, b_.width, from, sources)), write_mask)
          .result()
          .value;
    };
    if (b_.avx512) return load(wide && enabled ? vmovupd : vmovups, {from.operand()}, masks[half]);
    // Within a limit, the idle lanes may be read.
    if (!enabled || is_checked(instr)) return keep(masks[half], load(vmovups, {from.operand()}), wide);
    return load(vmaskmovps, {masks[half], from.operand()});
  };
  define(instr, {load_half(0), wide ? load_half(1) : Value()});
}

void Selector::load_narrow_lanes(ir::Value instr, Memory memory, Value enabled) {
  bool bytes = instr->type.bits() == 8;
  unsigned size = b_.lanes() * instr->type.bytes();
  if (!b_.avx512 && enabled && !is_checked(instr)) {
    memory.lanes = mask_to_bits(std::exchange(enabled, {}));
    memory.element = static_cast<uint8_t>(instr->type.bytes());
  }
  Opcode opcode = size == 8 ? vmovq_load : !b_.avx512 || !enabled ? vmovups : bytes ? vmovdqu8 : vmovdqu16;
  backend::Instruction& load =
      order(instr, b_.access(opcode, std::max(size, 16u), memory, {memory.operand()}));
  define_packed(instr, b_.under_mask(load, b_.avx512 ? enabled : Value()).result().value);
  if (b_.avx512 || !enabled) return;
  define(instr, {keep(enabled, word(instr), false)});
  forms_[instr].packed = {};
}

void Selector::select_store_lanes(ir::Value instr) {
  ir::Value data = instr->arg(ir::Role::value);
  Memory memory = memory_of(instr, data->type.scalar);
  Value enabled = enabled_lanes(instr);
  if (data->type.bits() < 32) return store_narrow_lanes(data, memory, enabled);
  bool wide = is_wide(data);
  Lanes masks = wide && enabled ? split_mask(enabled) : Lanes{enabled}, values = lanes(data);
  for (unsigned half = 0; half <= unsigned{wide}; ++half) {
    Memory to = memory.advanced(static_cast<int32_t>(half * b_.width));
    if (enabled && !b_.avx512) {
      to.element = 4;
      b_.access(vmaskmovps_store, b_.width, to, {to.operand(), masks[half], values[half]});
    } else {
      b_.under_mask(
          b_.access(wide ? vmovupd_store : vmovups_store, b_.width, to, {to.operand(), values[half]}),
          masks[half]);
    }
  }
}

void Selector::store_narrow_lanes(ir::Value data, Memory memory, Value enabled) {
  unsigned size = b_.lanes() * data->type.bytes();
  if (!b_.avx512 && enabled) {
    memory.lanes = mask_to_bits(std::exchange(enabled, {}));
    memory.element = static_cast<uint8_t>(data->type.bytes());
  }
  Opcode opcode = size == 8                ? vmovq_store
                  : !enabled               ? vmovups_store
                  : data->type.bits() == 8 ? vmovdqu8_store
                                           : vmovdqu16_store;
  b_.under_mask(b_.access(opcode, std::max(size, 16u), memory, {memory.operand(), packed(data)}), enabled);
}

void Selector::select_atomic(ir::Value instr) {
  Memory memory = memory_of(instr, instr->type.scalar);
  Op operation = instr->op == Op::uniform_atomic ? instr->alu_op() : instr->op;
  Opcode opcode = operation == Op::iand               ? and_locked
                  : operation == Op::ior              ? or_locked
                  : operation == Op::ixor             ? xor_locked
                  : operation == Op::iadd             ? xadd_locked
                  : operation == Op::uniform_exchange ? xchg_locked
                                                      : cmpxchg_locked;
  Operand old = b_.new_value(kGeneral);
  Operand sources[] = {memory.operand(), general(instr->arg(ir::Role::value)), {}};
  if (opcode == cmpxchg_locked) {
    old = old.fixed_to(kRax);
    sources[2] = in_role(Role::implicit, general(instr->arg(ir::Role::expected))).fixed_to(kRax);
  }
  if (opcode == xadd_locked || opcode == xchg_locked) sources[1].tied = 0;
  backend::Instruction& instruction =
      b_.emit(opcode, Form{.width = static_cast<uint8_t>(instr->type.bytes())}, {&old, 1}, sources);
  b_.address(instruction, memory);
  instruction.writes = kMemory;
  define_general(instr, old.value);
}

void Selector::select_gather(ir::Value instr) {
  ir::Type type = instr->type;
  std::array<Value, 4> storage;
  std::span<Value> data = std::span(storage).first(type.components());
  // A word may be read for less where the limit is tested, and the scratch block has room to spare.
  bool has_slack = is_checked(instr) || instr->space() == ir::Space::shared;
  if (is_uniform(instr->address().base) && (type.bytes() == 4 || (type.bytes() < 4 && has_slack))) {
    emit_by_lane(gather_words, instr, type, data);
    return define(instr, {data[0]});
  }
  emit_by_lane(gather, instr, type, data);
  transpose(data, true);
  for (Value& component : data) component = keep(enabled_lanes(instr), component, false);
  if (type.is_scalar()) {
    define(instr, {data[0]});
    forms_[instr].zero_extended = true;
    return;
  }
  forms_[instr].components = static_cast<uint32_t>(components_.size());
  components_.insert(components_.end(), data.begin(), data.end());
}

void Selector::select_scatter(ir::Value instr) {
  ir::Value value = instr->arg(ir::Role::value);
  std::array<Value, 4> storage;
  std::span<Value> data = std::span(storage).first(value->type.components());
  for (unsigned i = 0; i < data.size(); ++i) {
    data[i] = value->op == Op::load && value->type.is_vector()
                  ? components_[forms_[value].components + i]
                  : word(value->op == Op::vec ? value->arg(i) : value);
  }
  transpose(data, false);
  bool by_words = value->type.bytes() <= 4 && is_uniform(instr->address().base);
  emit_by_lane(by_words ? scatter_words : scatter, instr, value->type, data);
}

Window Selector::window_for(ir::Value access, unsigned size) const {
  bool is_at_known_place = access->space() == ir::Space::shared && access->address().base->is_constant();
  if (any(access->access() & ir::Access::ordered) || (!is_checked(access) && !is_at_known_place))
    return Window::none;
  if (access->op == Op::store) return b_.avx512 || size == 4 ? Window::run : Window::none;
  if (b_.avx512)
    return size == 4 && access->align() >= 4 ? Window::words : has_vbmi_ ? Window::unaligned : Window::none;
  return access->align() >= size ? Window::words : access->align() == 2 ? Window::unaligned : Window::none;
}

// A gather, which defines `data`, or a scatter. See machine.h for their operands.
void Selector::emit_by_lane(Opcode opcode, ir::Value access, ir::Type type, std::span<Value> data) {
  bool loads = access->op == Op::load, by_words = opcode == gather_words || opcode == scatter_words;
  ir::Address address = access->address();
  Value enabled = enabled_lanes(access);
  Form form{.element = static_cast<uint8_t>(type.bytes()),
            .window = by_words ? window_for(access, type.bytes()) : Window::none,
            .piecewise = any(access->access() & ir::Access::piecewise),
            .streams = is_streaming(access)};
  std::vector<Operand> results, sources;
  if (is_uniform(address.base)) {
    Memory memory = base_of(access);
    form.displacement = memory.displacement;
    sources = {memory.base, keep(by_words ? Value() : enabled, word(address.offset), false)};
  } else {
    sources = {Operand(), lanes(address.base).low, lanes(address.base).high};
  }
  if (loads) std::ranges::generate(data, [&] { return b_.new_value(kVector); });
  for (Value value : data) (loads ? results : sources).emplace_back(value);
  results.emplace_back(b_.new_value(kVector));
  if (form.window == Window::unaligned && !b_.avx512) results.emplace_back(b_.new_value(kVector));
  if (by_words) results.emplace_back(b_.new_value(b_.mask_file()));
  for (Operand& result : results) result.early_clobber = true;

  if (by_words && enabled) sources.push_back(in_role(Role::mask, enabled));
  if (is_checked(access) || form.window != Window::none) {
    Operand limit =
        is_checked(access) ? limit_of(access) : imm(int64_t{shader_.shared_size} - form.displacement);
    sources.push_back(in_role(Role::limit, limit));
  }
  backend::Instruction& instruction = b_.emit(opcode, form, results, sources);
  (loads ? order(access, instruction).reads : instruction.writes) = kMemory;
}

}  // namespace tessera::x86
