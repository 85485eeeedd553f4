#include "compiler/ir/ir.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "util/bits.h"

namespace tessera::ir {

void Region::insert_before(Instr* position, Instr* instr) {
  assert(instr->parent == nullptr && (position == nullptr || position->parent == this));
  instr->parent = this;
  instr->next = position;
  instr->prev = position ? position->prev : last;
  (instr->prev ? instr->prev->next : first) = instr;
  (position ? position->prev : last) = instr;
}

void Region::splice_before(Instr* position, Instr* from, Instr* to) {
  while (from != to) {
    Instr* instr = std::exchange(from, from->next);
    instr->remove();
    insert_before(position, instr);
  }
}

ValueSpan Instr::args() const {
  for (unsigned i = 0; i < arg_count_; ++i) arg(i);
  return {args_, arg_count_};
}

unsigned Instr::arg_index(Role role) const {
  const std::span<const OperandInfo> operands = info(op).operands;
  unsigned index = 0;
  while (index < operands.size() && operands[index].role != role) ++index;
  assert(index < operands.size());
  return index;
}

void Instr::set_address(const Address& address) {
  assert(is(Trait::addressed));
  std::ranges::copy(std::array{address.base, address.offset, address.limit, address.enable}, args_);
}

Type Instr::source_type() const {
  const std::span<const OperandInfo> operands = info(op).operands;
  for (unsigned i = 0; i < operands.size() && i < arg_count_; ++i) {
    if (operands[i].constraint < Constraint::same) return arg(i)->type;
  }
  return type;
}

bool Instr::equals(uint64_t value) const {
  return is_constant() && bits() == (value & low_mask(type.bits()));
}

int64_t Instr::signed_value() const { return sign_extend(bits(), type.bits()); }

Region* Instr::home() const {
  if (op == Op::param) return &target_->region();
  return op == Op::result ? target_->parent : parent;
}

bool Instr::is_inside(const Instr* construct) const {
  for (const Region* region = home(); region != nullptr; region = region->owner->parent) {
    if (region->owner == construct) return true;
  }
  return false;
}

void Instr::remove() {
  if (parent == nullptr) return;
  (prev ? prev->next : parent->first) = next;
  (next ? next->prev : parent->last) = prev;
  parent = nullptr;
  prev = next = nullptr;
}

void Instr::replace_with(Value value) {
  value = value->current();
  assert(value != this && !is_constant() && !is_undef());
  replacement_ = value;
  remove();
}

Value Instr::current() {
  Value value = this;
  while (value->replacement_ != nullptr) value = value->replacement_;
  return value;
}

Instr* Shader::create(const Operation& operation, Type type, ValueSpan args) {
  auto* instr = arena_.make<Instr>();
  static_cast<Operation&>(*instr) = operation;
  instr->id = value_count_++;
  instr->type = type;
  set_args(instr, args);
  if (instr->is(Trait::construct)) {
    instr->construct_ = arena_.make<Instr::Construct>();
    for (Region& region : instr->regions()) region.owner = instr;
  }
  return instr;
}

Value Shader::intern(Op op, Type type, uint64_t bits) {
  auto find = [&](Op key_op, Type key_type, uint32_t low, uint32_t high) -> Value& {
    const uint64_t key = (low | uint64_t{high} << 32) + std::rotl(std::bit_cast<uint64_t>(key_type), 23);
    for (size_t index = key * 0x9e3779b97f4a7c15 >> 32;; ++index) {
      Value& slot = interned_[index & (interned_.size() - 1)];
      if (slot == nullptr) return slot;
      if (slot->slots[0] == low && slot->slots[1] == high && slot->op == key_op && slot->type == key_type)
        return slot;
    }
  };
  if (interned_count_ * 2 > interned_.size()) {
    for (Value value : std::exchange(interned_, Values(interned_.size() * 4))) {
      if (value != nullptr) find(value->op, value->type, value->slots[0], value->slots[1]) = value;
    }
  }
  const auto low = static_cast<uint32_t>(bits);
  const auto high = static_cast<uint32_t>(bits >> 32);
  Value& slot = find(op, type, low, high);
  if (slot == nullptr) {
    slot = create({op, {low, high}}, type, {});
    ++interned_count_;
  }
  return slot;
}

Value Shader::constant(Scalar type, uint64_t bits) {
  return intern(Op::constant, type, bits & low_mask(bit_size(type)));
}

Value Shader::undef(Type type) { return intern(Op::undef, type, 0); }

Instr* Shader::add_function() { return functions.emplace_back(create({Op::function}, {}, {})); }

uint32_t Shader::add_variable(Variable variable) {
  variables.push_back(std::move(variable));
  return static_cast<uint32_t>(variables.size() - 1);
}

// Every list has room up to the next power of two, so appending takes amortised constant time.
std::span<Value> Shader::copy(ValueSpan values) {
  if (values.empty()) return {};
  const std::span<Value> room = arena_.array<Value>(std::bit_ceil(values.size()));
  std::copy(values.begin(), values.end(), room.begin());
  return room.first(values.size());
}

std::span<Value> Shader::append(std::span<Value> values, Value value) {
  Value* items = values.data();
  if (values.empty() || std::has_single_bit(values.size())) {
    items = arena_.array<Value>(std::bit_ceil(values.size() + 1)).data();
    std::copy(values.begin(), values.end(), items);
  }
  items[values.size()] = value;
  return {items, values.size() + 1};
}

void Shader::set_args(Instr* instr, ValueSpan args) {
  instr->args_ = copy(args).data();
  instr->arg_count_ = static_cast<uint32_t>(args.size());
}

void Shader::add_arg(Instr* instr, Value arg) {
  instr->args_ = append({instr->args_, instr->arg_count_}, arg).data();
  ++instr->arg_count_;
}

Value Shader::add_param(Instr* construct, Type type) {
  Value param = create({Op::param, {static_cast<uint32_t>(construct->params().size())}}, type, {});
  param->target_ = construct;
  construct->construct_->params = append(construct->construct_->params, param);
  return param;
}

Value Shader::add_result(Instr* construct, Type type) {
  Value result = create({Op::result, {static_cast<uint32_t>(construct->results().size())}}, type, {});
  result->target_ = construct;
  construct->construct_->results = append(construct->construct_->results, result);
  return result;
}

std::span<Value> Shader::adopt(Instr* construct, ValueSpan values) {
  for (uint32_t i = 0; i < values.size(); ++i) {
    values[i]->set_index(i);
    values[i]->target_ = construct;
  }
  return copy(values);
}

void Shader::set_params(Instr* construct, ValueSpan params) {
  construct->construct_->params = adopt(construct, params);
}

void Shader::set_results(Instr* construct, ValueSpan results) {
  construct->construct_->results = adopt(construct, results);
}

}  // namespace tessera::ir
