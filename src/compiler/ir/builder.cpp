#include "compiler/ir/builder.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/evaluate.h"

namespace tessera::ir {
namespace {

constexpr unsigned kMaxAluOperands = 4;
constexpr unsigned kMaxFixedOperands = 16;

Scalar generic_scalar(Op op, ValueSpan args) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (info(op).operands[i].constraint < Constraint::same) return args[i]->type.scalar;
  }
  return Scalar::none;
}

bool has_wider_shape(Type a, Type b) { return std::pair(a.form, a.rows) > std::pair(b.form, b.rows); }

bool keeps_value(Op op) {
  return op == Op::u2u || op == Op::i2i || op == Op::f2f || op == Op::f2f_rtz || op == Op::bitcast;
}

}  // namespace

Scalar named_scalar(Constraint constraint) {
  switch (constraint) {
    case Constraint::boolean: return Scalar::boolean;
    case Constraint::i8: return Scalar::i8;
    case Constraint::i16: return Scalar::i16;
    case Constraint::i32: return Scalar::i32;
    case Constraint::i64: return Scalar::i64;
    case Constraint::f16: return Scalar::f16;
    case Constraint::f32: return Scalar::f32;
    case Constraint::f64: return Scalar::f64;
    default: return Scalar::none;
  }
}

Value fold(Shader& shader, Op op, Type type, ValueSpan args, Mode mode) {
  uint64_t operands[kMaxAluOperands];
  size_t known = 0;
  for (; known < args.size() && args[known]->is_constant(); ++known) operands[known] = args[known]->bits();
  if (known == args.size()) {
    return shader.constant(type.scalar, evaluate(op, type.scalar, generic_scalar(op, args), operands));
  }
  Value same = nullptr;
  if (op == Op::select && known > 0) same = args[operands[0] != 0 ? 1 : 2];
  if (keeps_value(op)) same = args[0];
  if (args.size() == 2 && args[1]->is_constant() && !any(mode & Mode::keep_specials)) {
    if (identity(op, type.scalar) == args[1]->bits()) same = args[0];
  }
  return same != nullptr && same->type == type ? same : nullptr;
}

void Builder::stand_in_for(Instr* instr) {
  cursor = Cursor::before(instr);
  mode = instr->mode & (Mode::exact | Mode::keep_specials);
  location = instr->location;
}

Value Builder::literal(Scalar type, const Operand& number) {
  if (number.value != nullptr) return number.value->current();
  assert(type != Scalar::none && (is_float(type) || !number.is_real));
  return shader.constant(type, is_float(type) ? float_bits(type, number.real) : number.integer);
}

Instr* Builder::emit(const Operation& operation, Type type, ValueSpan args) {
  Instr* instr = shader.create(operation, type, args);
  instr->mode = mode;
  instr->location = location;
  cursor.region->insert_before(cursor.position, instr);
  return instr;
}

Type Builder::resolve(Op op, std::span<const Operand> operands, Value* args) {
  const std::span<const OperandInfo> declared = info(op).operands;
  Type generic;
  for (size_t i = 0; i < operands.size() && generic.is_none(); ++i) {
    if (declared[i].constraint <= Constraint::same && operands[i].value) generic = operands[i].value->type;
  }
  // Literals alone are 32 bits wide.
  if (generic.is_none()) generic = !operands.empty() && operands.back().is_real ? Scalar::f32 : Scalar::i32;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Scalar named = named_scalar(declared[i].constraint);
    args[i] = literal(named != Scalar::none ? named : generic.scalar, operands[i]);
  }
  return generic;
}

Value Builder::intrinsic(const Operation& operation, Type type, std::initializer_list<Operand> operands,
                         ValueSpan rest) {
  Value args[kMaxFixedOperands];
  assert(operands.size() <= kMaxFixedOperands);
  const Type generic = resolve(operation.op, operands, args);
  const Constraint result = info(operation.op).result;
  if (result >= Constraint::same) type = result == Constraint::same ? generic : named_scalar(result);
  Instr* instr = emit(operation, type, {args, operands.size()});
  for (Value value : rest) shader.add_arg(instr, value);
  return instr;
}

Value Builder::alu(Op op, std::initializer_list<Operand> operands, Scalar element) {
  Value args[kMaxAluOperands];
  resolve(op, operands, args);
  return alu(op, ValueSpan(args, operands.size()), element);
}

Value Builder::alu(Op op, ValueSpan given, Scalar element) {
  assert(is(op, Trait::alu) && given.size() == info(op).operands.size());
  Value args[kMaxAluOperands];
  Type type = given[0]->type;
  for (size_t i = 0; i < given.size(); ++i) {
    args[i] = given[i]->current();
    if (has_wider_shape(args[i]->type, type)) type = args[i]->type;
  }
  if (is(op, Trait::commutative) && args[0]->is_constant()) std::swap(args[0], args[1]);
  const ValueSpan operands(args, given.size());
  const Constraint result = info(op).result;
  if (result >= Constraint::same) {
    element = result == Constraint::same ? generic_scalar(op, operands) : named_scalar(result);
  }
  type.scalar = element;
  if (Value folded = fold(shader, op, type, operands, mode)) return folded;
  return emit({op}, type, operands);
}

Value Builder::vec(ValueSpan components) {
  if (components.size() == 1) return components[0];
  return emit({Op::vec}, Type(components[0]->type.scalar, components.size()), components);
}

Value Builder::extract(Value value, unsigned index) {
  value = value->current();
  if (value->type.is_scalar()) return value;
  if (value->op == Op::vec) return value->arg(index);
  const Type type(value->type.scalar, value->type.is_matrix() ? value->type.rows : 1);
  return value->is_undef() ? undef(type) : emit({Op::extract, {index}}, type, {value});
}

Values Builder::components(Value vector) {
  Values values(vector->type.rows);
  for (unsigned i = 0; i < values.size(); ++i) values[i] = extract(vector, i);
  return values;
}

Value Builder::splat(Value scalar, unsigned count) { return vec(Values(count, scalar)); }

Value Builder::reinterpret(Value value, Type type) {
  assert(value->type.bytes() == type.bytes());
  Values pieces = components(value);
  unsigned bits = value->type.bits();
  if (bits != type.bits()) {
    for (Value& piece : pieces) piece = bitcast(integer_of_size(bits), piece);
  }
  // Going through words keeps 64-bit shifts out.
  while (bits != type.bits()) {
    const unsigned next_bits = bits != 32 && std::max(bits, type.bits()) == 64 ? 32 : type.bits();
    const Scalar next_type = integer_of_size(next_bits);
    Values next(pieces.size() * bits / next_bits);
    for (unsigned i = 0; i < next.size(); ++i) {
      Value* source = &pieces[i * next_bits / bits];
      const unsigned shift = i * next_bits % bits;
      if (bits == 64) {
        next[i] = shift != 0 ? high32(*source) : u2u(next_type, *source);
      } else if (next_bits == 64) {
        next[i] = pack64(source[0], source[1]);
      } else {
        next[i] = u2u(next_type, ushr(*source, shift));
        for (unsigned j = 1; j < next_bits / bits; ++j)
          next[i] = ior(next[i], ishl(u2u(next_type, source[j]), j * bits));
      }
    }
    pieces = std::move(next);
    bits = next_bits;
  }
  for (Value& piece : pieces) piece = bitcast(type.scalar, piece);
  return vec(pieces);
}

Address Builder::address_of(uint32_t variable, Operand offset) {
  return {variable_base(variable), literal(Scalar::i32, offset), i32(shader.variables[variable].size),
          boolean(true)};
}

Address Builder::unchecked(Value base, Operand offset) {
  return {base, literal(Scalar::i32, offset), i32(kNoLimit), boolean(true)};
}

Address Builder::advance(Address address, Operand bytes) {
  address.offset = iadd(address.offset, bytes);
  return address;
}

Instr* Builder::loop(ValueSpan initial, Unroll unroll) {
  Instr* instr = emit({Op::loop}, {}, initial);
  instr->set_unroll(unroll);
  for (Value value : initial) shader.add_param(instr, value->type);
  return instr;
}

Instr* Builder::call(uint32_t function, ValueSpan args) {
  Instr* instr = emit({Op::call, {function}}, {}, args);
  for (Value result : shader.functions[function]->results()) shader.add_result(instr, result->type);
  return instr;
}

Instr* Builder::break_(Instr* construct, ValueSpan values) {
  if (construct->results().empty() && !construct->is(Trait::callback)) {
    for (Value value : values) shader.add_result(construct, value->type);
  }
  Instr* jump = emit({Op::break_}, {}, values);
  jump->set_target(construct);
  return jump;
}

Instr* Builder::continue_(Instr* loop, ValueSpan values) {
  Instr* jump = emit({Op::continue_}, {}, values);
  jump->set_target(loop);
  return jump;
}

void Builder::fill(Region& region, FunctionRef<Values()> body) {
  const Cursor outer = std::exchange(cursor, Cursor::end_of(region));
  const Values values = body();
  if (region.last == nullptr || !region.last->is(Trait::jump)) break_(region.owner, values);
  cursor = outer;
}

ValueSpan Builder::if_else(Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise) {
  Instr* instr = if_(condition);
  fill(instr->region(0), then);
  fill(instr->region(1), otherwise);
  return instr->results();
}

void Builder::if_then(Value condition, FunctionRef<void()> then) {
  auto without_values = [&] {
    then();
    return Values{};
  };
  if_else(condition, without_values, [] { return Values{}; });
}

void Builder::break_if(Value condition, Instr* construct, ValueSpan values) {
  if_then(condition, [&] { break_(construct, values); });
}

void Builder::collective(Scope scope, FunctionRef<void()> body) {
  Instr* instr = emit({Op::collective}, {}, {});
  instr->set_scope(scope);
  fill(instr->region(), [&] {
    body();
    return Values{};
  });
}

Values Builder::for_range(Operand begin, Operand end, Operand step, ValueSpan initial,
                          FunctionRef<Values(Value, ValueSpan)> body, Unroll unroll) {
  Value first = literal(Scalar::i32, begin);
  Value bound = literal(Scalar::i32, end);
  const bool runs_once = first->is_constant() && bound->is_constant() && first->bits() < bound->bits();
  Values state(initial.begin(), initial.end());
  state.push_back(first);
  Instr* instr = loop(state, unroll);
  fill(instr->region(), [&] {
    Value index = instr->params().back();
    const ValueSpan carried = instr->params().first(initial.size());
    if (!runs_once) break_if(uge(index, bound), instr, carried);
    Values next = body(index, carried);
    Value next_index = iadd(index, step);
    if (runs_once) break_if(uge(next_index, bound), instr, next);
    next.push_back(next_index);
    continue_(instr, next);
    return Values{};
  });
  return {instr->results().begin(), instr->results().end()};
}

void Builder::for_range(Operand begin, Operand end, Operand step, FunctionRef<void(Value)> body,
                        Unroll unroll) {
  auto without_values = [&](Value index, ValueSpan) {
    body(index);
    return Values{};
  };
  for_range(begin, end, step, {}, without_values, unroll);
}

}  // namespace tessera::ir
