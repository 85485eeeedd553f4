// The IR: SSA values in nested regions.
//
// A region is a list of instructions that ends with its only jump. A construct (function, if, scope, loop)
// owns regions. `break` leaves any enclosing construct and gives it its results, so an `if` arm normally ends
// with a break to that `if`; `continue` gives any enclosing loop its next parameters. There are no phis and
// no CFG. A value is visible after its definition in its own region and in the regions nested there, and
// nowhere else. Constants and undefs stand in no region and are visible everywhere.
//
// There are no use lists. Replacing a value leaves a forwarding pointer, which reading an operand follows.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/ops.h"
#include "compiler/ir/type.h"
#include "tessera/kernel.h"
#include "util/arena.h"

namespace tessera::ir {

class Instr;
// An instruction is its own value.
using Value = Instr*;
using Values = std::vector<Value>;

// A view of values that also takes a braced list, for use as a parameter.
struct ValueSpan : std::span<const Value> {
  using std::span<const Value>::span;
  ValueSpan() = default;
  ValueSpan(std::span<const Value> values) : std::span<const Value>(values) {}
  ValueSpan(std::initializer_list<Value> values) : std::span<const Value>(values.begin(), values.size()) {}
};

// exact: neither fused nor reassociated. keep_specials: NaNs, infinities and the sign of zero matter.
// no_wrap: an iadd, imul or ishl whose unsigned result is known to fit.
enum class Mode : uint8_t { none = 0, exact = 1, keep_specials = 2, no_wrap = 4 };
TESSERA_ENUM_MASK(Mode)

// The limit of an access that is not checked.
inline constexpr uint32_t kNoLimit = 0xffffffff;

// The first four operands of a memory op; see memory_ops.py.
struct Address {
  Value base = nullptr;
  Value offset = nullptr;
  Value limit = nullptr;
  Value enable = nullptr;
};

struct Region {
  Instr* owner = nullptr;
  Instr* first = nullptr;
  Instr* last = nullptr;  // its jump, once it is complete

  // Inserts at the end if `position` is null.
  void insert_before(Instr* position, Instr* instr);
  // Moves [from, to) here from its region; a null `to` is that region's end.
  void splice_before(Instr* position, Instr* from, Instr* to);

  // The current instruction may be removed or moved. What is inserted right after it is skipped.
  struct Iterator {
    Instr* current;
    Instr* following;
    explicit Iterator(Instr* instr);
    Instr* operator*() const { return current; }
    void operator++() { *this = Iterator(following); }
    bool operator!=(const Iterator& other) const { return current != other.current; }
  };
  Iterator begin() const { return Iterator(first); }
  Iterator end() const { return Iterator(nullptr); }
};

class Instr : public Operation {
 public:
  uint32_t id;  // below Shader::value_count(); indexes a ValueMap
  Type type;
  Mode mode;
  uint32_t location;  // in Shader::locations
  Region* parent;     // null for constants, undefs, parameters, results and removed instructions
  Instr* prev;
  Instr* next;

  unsigned arg_count() const { return arg_count_; }
  Value arg(unsigned index) const {
    assert(index < arg_count_);
    Value& value = args_[index];
    while (value->replacement_ != nullptr) value = value->replacement_;
    return value;
  }
  Value arg(Role role) const { return arg(arg_index(role)); }
  ValueSpan args() const;
  unsigned arg_index(Role role) const;
  void set_arg(unsigned index, Value value) { args_[index] = value; }
  void set_arg(Role role, Value value) { args_[arg_index(role)] = value; }

  Address address() const { return {arg(0), arg(1), arg(2), arg(3)}; }
  void set_address(const Address& address);

  // The type of the first operand whose constraint is a class: what a comparison compares.
  Type source_type() const;

  bool is_constant() const { return op == Op::constant; }
  bool is_undef() const { return op == Op::undef; }
  // Whether this is a constant with these bits, cut to its width.
  bool equals(uint64_t value) const;
  // A constant's value.
  uint64_t bits() const {
    assert(is_constant());
    return slots[0] | uint64_t{slots[1]} << 32;
  }
  int64_t signed_value() const;
  double float_value() const { return ir::float_value(type.scalar, bits()); }

  // Constructs.
  std::span<Region> regions() const {
    return {is(Trait::construct) ? construct_->regions : nullptr, info(op).region_count};
  }
  Region& region(unsigned index = 0) const { return construct_->regions[index]; }
  ValueSpan params() const { return construct_->params; }
  ValueSpan results() const { return construct_->results; }
  Value param(unsigned index) const { return construct_->params[index]; }
  Value result(unsigned index) const { return construct_->results[index]; }

  // The construct that a jump goes to, or that a parameter or a result belongs to.
  Instr* target() const { return target_; }
  void set_target(Instr* construct) { target_ = construct; }
  bool is_break_to(const Instr* construct) const { return op == Op::break_ && target_ == construct; }

  // The innermost region where this is visible; null for constants and undefs.
  Region* home() const;
  // Whether this is defined in one of the construct's regions, at any depth.
  bool is_inside(const Instr* construct) const;

  // Unlinks this from its region. It may be inserted again.
  void remove();
  // Makes every use, present or future, mean `value`, which must not itself use this. Removes this.
  void replace_with(Value value);
  // What this has been replaced with: for values kept in side tables across replacements.
  Value current();

 private:
  friend class Shader;

  struct Construct {
    Region regions[2];
    std::span<Value> params;
    std::span<Value> results;
  };

  uint32_t arg_count_;
  Value* args_;
  Value replacement_;
  union {
    Construct* construct_;
    Instr* target_;
  };
};

inline Region::Iterator::Iterator(Instr* instr) : current(instr), following(instr ? instr->next : nullptr) {}

// Shared or local memory. Variables in one alias group, if it is not 0, overlap.
struct Variable {
  std::string name;
  Space space = Space::local;
  uint32_t size = 0;
  uint32_t align = 4;
  uint32_t alias_group = 0;
};

// What the source calls a buffer, for messages.
struct BindingName {
  uint32_t set, binding;
  std::string name;

  bool operator==(const BindingName&) const = default;
};

// Where an instruction came from.
struct Location {
  uint32_t file = 0;  // in Shader::strings
  uint32_t line = 0;  // 0 without debug information
  uint32_t spirv_word = 0;
  uint32_t spirv_opcode = 0;
};

class Shader {
 public:
  std::string name = "main";
  std::array<uint32_t, 3> workgroup_size{1, 1, 1};
  uint32_t subgroup_size = 32;

  // The first is the entry point, and after inlining the only one.
  std::vector<Instr*> functions;
  std::vector<Variable> variables;
  // Read-only tables that all invocations share.
  std::vector<std::byte> constant_data;
  // The first of each is empty, and means "unknown".
  std::vector<Location> locations{1};
  std::vector<std::string> strings{1};
  std::vector<BindingName> binding_names;

  // Set when variables are laid out: the bytes for a workgroup, and for an invocation.
  uint32_t shared_size = 0;
  uint32_t local_size = 0;
  // Set when arguments are lowered.
  std::vector<Argument> arguments;
  uint32_t argument_size = 0;

  Instr* entry() const { return functions.front(); }
  Region& body() const { return entry()->region(); }
  uint32_t invocations() const { return workgroup_size[0] * workgroup_size[1] * workgroup_size[2]; }
  // How many invocations share a matrix of this scope.
  uint32_t invocations(Scope scope) const {
    return scope == Scope::workgroup ? invocations() : subgroup_size;
  }
  uint32_t value_count() const { return value_count_; }

  Value constant(Scalar type, uint64_t bits);
  Value undef(Type type);
  // An instruction in no region, as given; the Builder is the usual way.
  Instr* create(const Operation& operation, Type type, ValueSpan args);
  Instr* add_function();
  uint32_t add_variable(Variable variable);

  void set_args(Instr* instr, ValueSpan args);
  void add_arg(Instr* instr, Value arg);
  // The caller gives each jump to the construct, and a loop itself, the matching operand.
  Value add_param(Instr* construct, Type type);
  Value add_result(Instr* construct, Type type);
  // Keeps only these, which it renumbers; the caller mends the jumps.
  void set_params(Instr* construct, ValueSpan params);
  void set_results(Instr* construct, ValueSpan results);

 private:
  Value intern(Op op, Type type, uint64_t bits);
  std::span<Value> copy(ValueSpan values);
  std::span<Value> append(std::span<Value> values, Value value);
  std::span<Value> adopt(Instr* construct, ValueSpan values);

  Arena arena_;
  uint32_t value_count_ = 0;
  // An open-addressed table of the constants and undefs.
  Values interned_ = Values(256);
  uint32_t interned_count_ = 0;
};

// A side table. It grows as values are made, which invalidates references into it.
template <class T>
class ValueMap {
 public:
  explicit ValueMap(const Shader& shader, T absent = T{})
      : items_(shader.value_count(), {absent}), absent_(absent) {}

  T& operator[](const Instr* value) {
    if (value->id >= items_.size()) items_.resize(value->id + value->id / 4 + 1, {absent_});
    return items_[value->id].value;
  }
  const T& operator[](const Instr* value) const {
    return value->id < items_.size() ? items_[value->id].value : absent_;
  }

 private:
  struct Item {  // keeps std::vector<bool> out
    T value;
  };
  std::vector<Item> items_;
  T absent_;
};

}  // namespace tessera::ir
