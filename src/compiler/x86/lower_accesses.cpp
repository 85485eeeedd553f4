// Rewrites memory accesses into the few shapes that selection takes.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/x86/lower.h"

namespace tessera::x86 {
namespace {

using namespace ir;

constexpr unsigned kWidestGather = 16;

bool is_store(const Instr* instr) { return instr->op == Op::store || instr->op == Op::store_lanes; }

Type data_type(const Instr* instr) { return is_store(instr) ? instr->arg(Role::value)->type : instr->type; }

// Another access like `model`. It stores `data`, or else loads.
Value access(Builder& b, const Operation& model, Type type, const Address& at, Value data) {
  if (data) return b.emit(model, {}, {at.base, at.offset, at.limit, at.enable, data});
  return b.emit(model, type, {at.base, at.offset, at.limit, at.enable});
}

// Runs `body` only if the uniform `enable` holds; otherwise its value is zero.
Value if_enabled(Builder& b, Value enable, Type type, FunctionRef<Value()> body) {
  if (enable->equals(1)) return body();
  if (type.is_none()) {
    b.if_then(enable, [&] { body(); });
    return b.undef();
  }
  auto zeros = [&] { return Values{b.constant(type.scalar, 0)}; };
  return b.if_else(
      enable, [&] { return Values{body()}; }, zeros)[0];
}

Value compare_exchange_loop(Builder& b, Instr* atomic, const Address& address) {
  Scalar type = atomic->type.scalar, bits = integer_of_size(bit_size(type));
  Instr* loop =
      b.loop({b.load(bits, address, atomic->space(), byte_size(bits), Access::ordered)}, Unroll::never);
  b.fill(loop->region(), [&] {
    Value expected = loop->param(0);
    Value wanted = b.alu(atomic->alu_op(), {b.bitcast(type, expected), atomic->arg(Role::value)});
    Value found = b.uniform_compare_exchange(bits, address, expected, b.bitcast(bits, wanted),
                                             atomic->space(), atomic->scope());
    b.break_if(b.ieq(found, expected), loop, {found});
    b.continue_(loop, {found});
    return Values{};
  });
  return b.bitcast(type, loop->result(0));
}

class AccessLowering {
 public:
  explicit AccessLowering(const Shader& shader)
      : uniformity_(shader), uses_(count_uses(shader)), is_varying_(shader) {
    // Noted first, because operands are about to be replaced with values that the analysis has not seen.
    for_each(shader.body(), [&](const Instr* instr) {
      if (!instr->is(Trait::addressed)) return;
      for (unsigned i = 0; i < 4; ++i) is_varying_[instr][i] = !uniformity_.is_uniform(instr->arg(i));
    });
  }

  Value lower(Builder& b, Instr* instr) {
    if (instr->op == Op::extract && instr->arg(0)->op != Op::load)
      return b.extract(instr->arg(0), instr->index());
    if (!instr->is(Trait::addressed)) return nullptr;
    if (instr->op != Op::load && instr->op != Op::load_lanes && !is_store(instr))
      return lower_atomic(b, instr);

    Type type = data_type(instr);
    if (instr->address().enable->equals(0))
      return is_store(instr) ? b.undef() : b.splat(b.constant(type.scalar, 0), type.rows);
    Value data = is_store(instr) ? instr->arg(Role::value) : nullptr;
    if (type.scalar != Scalar::boolean) return lower_access(b, instr, type, data);
    auto each = [&](Value vector, FunctionRef<Value(Value)> convert) {
      Values components = b.components(vector);
      std::ranges::transform(components, components.begin(), convert);
      return b.vec(components);
    };
    if (data) data = each(data, [&](Value value) { return b.select(value, 1, 0); });
    Value words = lower_access(b, instr, type.with(Scalar::i32), data);
    return data ? words : each(words, [&](Value word) { return b.ine(word, 0); });
  }

 private:
  Value lower_access(Builder& b, Instr* instr, Type type, Value data) {
    bool by_lanes = instr->op == Op::load_lanes || instr->op == Op::store_lanes;
    const std::array<bool, 4> varies = is_varying_[instr];
    if (!by_lanes && varies != std::array<bool, 4>{}) return lower_scattered(b, instr, type, data);
    Address address = instr->address();
    if (type == data_type(instr) && type.is_scalar() && (by_lanes || address.enable->equals(1)))
      return nullptr;
    if (by_lanes) return access(b, *instr, type, address, data);

    Value enable = std::exchange(address.enable, b.boolean(true));
    Values components(type.components());
    for (unsigned i = 0; i < components.size(); ++i) {
      components[i] = if_enabled(b, enable, data ? Type() : type.scalar, [&] {
        return access(b, *instr, type.scalar, advance(b, address, i * byte_size(type.scalar)),
                      data ? b.extract(data, i) : nullptr);
      });
    }
    return data ? b.undef() : b.vec(components);
  }

  // Keeps one constant outermost in the offset, where selection looks for it. What an unchecked access
  // touches lies within 4 GiB of its base, so that can take the bytes instead.
  static Address advance(Builder& b, Address address, uint32_t bytes) {
    auto add = [&](Value value) {
      if (value->op != Op::iadd || !value->arg(1)->is_constant()) return b.iadd(value, bytes);
      return b.iadd(value->arg(0), b.iadd(value->arg(1), bytes));
    };
    if (bytes == 0) return address;
    Value& part = address.limit->equals(kNoLimit) ? address.base : address.offset;
    part = add(part);
    return address;
  }

  Value lower_scattered(Builder& b, Instr* instr, Type type, Value data) {
    bool is_plain = type == data_type(instr) && !is_varying_[instr][0] && !is_varying_[instr][2];
    bool is_checked = !instr->address().limit->equals(kNoLimit);
    bool is_words = type.bits() == 32 && type.rows != 3 && type.rows <= 4;
    if (is_plain && is_checked && (type.is_scalar() ? type.bits() <= 32 : is_words && !data)) return nullptr;
    Values components;
    for (unsigned done = 0; done < type.components();) {
      unsigned size = byte_size(type.scalar);
      unsigned count = std::min(std::bit_floor(type.components() - done), kWidestGather / size);
      Type piece(type.scalar, count);
      Type words =
          piece.bytes() < 4 ? Type(integer_of_size(piece.bytes() * 8)) : Type(Scalar::i32, piece.bytes() / 4);
      if (count == 1 && size <= 4) words = piece;
      Address address = advance(b, instr->address(), done * size);
      Values part;
      if (data) {
        for (unsigned i = 0; i < count; ++i) part.push_back(b.extract(data, done + i));
        scatter(b, instr, address, b.reinterpret(b.vec(part), words));
      } else {
        part = b.components(b.reinterpret(gather(b, instr, address, words), piece));
        components.insert(components.end(), part.begin(), part.end());
      }
      done += count;
    }
    return data ? b.undef() : b.vec(components);
  }

  // The lanes that are enabled and within the limit.
  static Value valid_lanes(Builder& b, const Address& address, unsigned size) {
    if (address.limit->equals(kNoLimit)) return address.enable;
    Value within =
        b.iand(b.ult(address.offset, address.limit), b.uge(b.isub(address.limit, address.offset), size));
    return address.enable->equals(1) ? within : b.iand(address.enable, within);
  }

  static Value global_base(Builder& b, const Instr* instr, Value base) {
    return instr->space() == Space::global ? base : b.iadd(b.space_base(instr->space()), base);
  }

  // An address for each lane, which for those that are not valid is `elsewhere`.
  static Address spread(Builder& b, const Instr* instr, const Address& address, Value valid,
                        Value elsewhere) {
    Value place = b.iadd(global_base(b, instr, address.base), b.u2u(Scalar::i64, address.offset));
    return b.unchecked(b.select(valid, place, elsewhere));
  }

  static Operation in_global_space(Operation operation) {
    operation.set_space(Space::global);
    return operation;
  }

  Value gather(Builder& b, Instr* instr, const Address& address, Type type) {
    bool may_read_start = !address.limit->equals(kNoLimit) || instr->space() == Space::shared;
    if (!is_varying_[instr][0] && !is_varying_[instr][2] &&
        (may_read_start || type.bytes() == 4 || address.enable->equals(1)))
      return access(b, *instr, type, address, nullptr);
    Value valid = valid_lanes(b, address, type.bytes());
    return access(b, in_global_space(*instr), type, spread(b, instr, address, valid, b.zeros_base()),
                  nullptr);
  }

  void scatter(Builder& b, Instr* instr, const Address& address, Value data) {
    bool is_plain = address.enable->equals(1) && address.limit->equals(kNoLimit);
    if (!is_varying_[instr][0] && !is_varying_[instr][2] && (is_plain || data->type.bytes() <= 4)) {
      access(b, *instr, {}, address, data);
      return;
    }
    Value valid = valid_lanes(b, address, data->type.bytes());
    access(b, in_global_space(*instr), {}, spread(b, instr, address, valid, b.sink_base()), data);
  }

  Value lower_atomic(Builder& b, Instr* instr) {
    Op op = instr->op == Op::uniform_atomic ? instr->alu_op() : Op::iadd;
    bool is_logic = op == Op::iand || op == Op::ior || op == Op::ixor;
    bool is_instruction = op == Op::iadd || (is_logic && uses_[instr] == 0);
    Address address = instr->address();
    if (is_instruction && address.enable->equals(1)) return nullptr;
    Value enable = std::exchange(address.enable, b.boolean(true));
    return if_enabled(b, enable, instr->type, [&] {
      if (!is_instruction) return compare_exchange_loop(b, instr, address);
      Instr* enabled = b.emit(*instr, instr->type, instr->args());
      enabled->set_address(address);
      return enabled;
    });
  }

  analysis::Uniformity uniformity_;
  ValueMap<uint32_t> uses_;
  ValueMap<std::array<bool, 4>> is_varying_;  // For each part of the address.
};

void mark_streams(const Region& region) {
  for (Instr* instr : region) {
    if (instr->has(Attribute::access) && instr->space() == Space::global)
      instr->set_access(instr->access() | Access::streaming);
    if (instr->op == Op::collective) continue;
    for (const Region& inner : instr->regions()) mark_streams(inner);
  }
}

}  // namespace

bool mark_streams(Shader& shader) {
  mark_streams(shader.body());
  return true;
}

bool lower_accesses(Shader& shader) {
  AccessLowering lowering(shader);
  return rewrite(shader, [&](Builder& b, Instr* instr) { return lowering.lower(b, instr); });
}

}  // namespace tessera::x86
