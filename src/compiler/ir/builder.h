// Emits instructions at a cursor, folding constants and identities on the way.
#pragma once

#include <concepts>

#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::ir {

// A value, or a literal that takes the type that its place calls for: b.iadd(x, 4), b.fmul(x, 0.5).
struct Operand {
  Value value = nullptr;
  bool is_real = false;
  uint64_t integer = 0;
  double real = 0;

  Operand(Value known) : value(known) { assert(known != nullptr); }
  Operand(double literal) : is_real(true), real(literal) {}
  template <std::integral Integer>
  Operand(Integer literal) : integer(static_cast<uint64_t>(literal)), real(static_cast<double>(literal)) {}
};

// A place between instructions: before `position`, or at the region's end if that is null.
struct Cursor {
  Region* region = nullptr;
  Instr* position = nullptr;

  static Cursor before(Instr* instr) { return {instr->parent, instr}; }
  static Cursor after(Instr* instr) { return {instr->parent, instr->next}; }
  static Cursor start_of(Region& region) { return {&region, region.first}; }
  static Cursor end_of(Region& region) { return {&region, nullptr}; }
};

class Builder {
 public:
  explicit Builder(Shader& target, Cursor at = {}) : shader(target), cursor(at) {}

  Shader& shader;
  Cursor cursor;
  // What new instructions get.
  Mode mode = Mode::none;
  uint32_t location = 0;

  // Moves before `instr` and takes its location and floating-point mode, to emit its replacement.
  void stand_in_for(Instr* instr);

  Value boolean(bool value) { return shader.constant(Scalar::boolean, value); }
  Value i32(uint32_t value) { return shader.constant(Scalar::i32, value); }
  Value i64(uint64_t value) { return shader.constant(Scalar::i64, value); }
  Value f32(double value) { return literal(Scalar::f32, value); }
  Value constant(Scalar type, uint64_t bits) { return shader.constant(type, bits); }
  // The number as an integer or a float, whichever the type is; a value stays as it is.
  Value literal(Scalar type, const Operand& number);
  Value undef(Type type = {}) { return shader.undef(type); }

  // One method for each op of the tables. A callback's op comes with an empty region for `fill`.
#include "compiler/ir/builder_ops.inc"

  // `element` is the result's, for conversions.
  Value alu(Op op, std::initializer_list<Operand> operands, Scalar element = Scalar::none);
  Value alu(Op op, ValueSpan args, Scalar element = Scalar::none);
  // Any op but a jump, as given; `emit(*instr, ...)` makes another like `instr`, with empty regions.
  Instr* emit(const Operation& operation, Type type, ValueSpan args);

  // A vector of one is the scalar itself.
  Value vec(ValueSpan components);
  Value extract(Value value, unsigned index);
  Values components(Value vector);
  Value splat(Value scalar, unsigned count);
  // The same bits as a scalar or vector of another element width, the first component lowest.
  Value reinterpret(Value value, Type type);

  // An enabled access of a whole variable, or of unchecked memory.
  Address address_of(uint32_t variable, Operand offset = 0);
  Address unchecked(Value base, Operand offset = 0);
  Address advance(Address address, Operand bytes);

  // Constructs are emitted with empty regions and no results.
  Instr* if_(Value condition) { return emit({Op::if_}, {}, {condition}); }
  Instr* scope() { return emit({Op::scope}, {}, {}); }
  Instr* loop(ValueSpan initial, Unroll unroll = Unroll::automatic);
  Instr* call(uint32_t function, ValueSpan args);
  // The first break to a construct that has no results gives it results of these values' types.
  Instr* break_(Instr* construct, ValueSpan values = {});
  Instr* continue_(Instr* loop, ValueSpan values = {});

  // Runs `body` at the region's end, and breaks from its construct with what `body` returns unless `body`
  // has ended the region itself.
  void fill(Region& region, FunctionRef<Values()> body);
  ValueSpan if_else(Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise);
  void if_then(Value condition, FunctionRef<void()> then);
  void break_if(Value condition, Instr* construct, ValueSpan values = {});
  void collective(Scope scope, FunctionRef<void()> body);
  // for (i = begin; i < end; i += step), compared unsigned. `body` maps the carried values to their next;
  // returns their last. Where `end` is constant and known to exceed `begin`, the test comes last.
  Values for_range(Operand begin, Operand end, Operand step, ValueSpan initial,
                   FunctionRef<Values(Value index, ValueSpan carried)> body,
                   Unroll unroll = Unroll::automatic);
  void for_range(Operand begin, Operand end, Operand step, FunctionRef<void(Value index)> body,
                 Unroll unroll = Unroll::automatic);

 private:
  Value intrinsic(const Operation& operation, Type type, std::initializer_list<Operand> operands,
                  ValueSpan rest = {});
  // Writes the operands as values and returns the type that "same" stands for.
  Type resolve(Op op, std::span<const Operand> operands, Value* args);
};

// What an ALU op with these operands is, if that needs no instruction; else null.
Value fold(Shader& shader, Op op, Type type, ValueSpan args, Mode mode);

// The scalar that a constraint names; Scalar::none for a class.
Scalar named_scalar(Constraint constraint);

}  // namespace tessera::ir
