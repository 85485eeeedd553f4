// The state that every part of the SPIR-V reader shares, and checked access to an instruction's operands.
//
// An object is a flat list of IR scalars and cooperative matrices, its leaves. A pointer's leaves are its
// base, offset and limit; what is known about it at compile time travels beside them as a Place.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/walk.h"
#include "compiler/spirv/module.h"
#include "compiler/spirv/types.h"
#include "tessera/compiler.h"
#include "util/arena.h"

namespace tessera::spirv {

using ir::Op;
using ir::Value;
using ir::Values;
using ir::ValueSpan;
using Leaves = std::span<Value>;

inline constexpr uint32_t kPointerLeaves = 3;

struct Place {
  ir::Space space = ir::Space::local;
  ir::Access access = ir::Access::none;
  // What base + offset is a multiple of.
  uint32_t align = 1;
  MatrixLayout matrix;
  // Of the shared array that a pointer's element is in. There, the pointer type's own stride means nothing.
  uint32_t shared_stride = 0;
  // Not 0 while a pointer still chooses among a variable's descriptors; its offset is then their index.
  Id descriptors = 0;
  // A physical pointer that has a local variable to itself is kept there with its base and offset apart.
  bool holds_whole_pointer = false;
  bool is_constant_data = false;
  // Whether something else may write what this pointer's NonWritable members hold.
  bool may_alias = false;
  // Where a pointer to one element of a cooperative matrix really points. Its fourth leaf is the index.
  const Type* whole_cmat = nullptr;

  bool operator==(const Place&) const = default;
};

struct Pointer {
  const Type* pointee = nullptr;
  ir::Address address;
  Place place;
  Value cmat_index = nullptr;
};

struct Object {
  const Type* type = nullptr;
  Leaves leaves;
  Place place;
  // A large aggregate stays in memory that nothing else writes. Its leaves then point to this type there.
  const Type* in_memory = nullptr;

  Value operator[](size_t index) const { return leaves[index]; }
  size_t size() const { return leaves.size(); }
};

// The scalar types that an operand may have.
enum class Class : uint8_t { any, boolean, integer, floating };
bool belongs_to(Scalar scalar, Class expected);

// A function, read once for each set of Places that its arguments have.
struct Instance {
  struct Call {
    uint32_t callee;
    uint32_t nesting;
  };

  Instruction declaration;
  std::vector<Place> places;
  std::vector<Call> calls;
  uint32_t size = 0;
  uint32_t nesting = 0;
};

class Reader {
 public:
  Reader(const Module& source, const CompileOptions& compile_options, ir::Shader& target);

  const Module& module;
  const CompileOptions& options;
  ir::Shader& shader;
  ir::Builder b;
  // The instruction being read.
  Instruction in;

  const Type void_type{};
  // The mode of float operations on each Scalar, unless they are decorated.
  std::array<ir::Mode, static_cast<size_t>(Scalar::f64) + 1> float_modes{};
  // Indexed like Shader::functions.
  std::deque<Instance> instances;
  std::unordered_multimap<Id, uint32_t> instances_of;
  // Variables whose only write is of this one constant.
  std::unordered_map<Id, Id> constant_tables;
  // The module-scope variables in use, in order, and each one's number in Shader::variables.
  std::vector<Id> used_globals;
  std::unordered_map<Id, uint32_t> global_variables;
  // Where each constant stands in Shader::constant_data.
  std::map<std::pair<const Value*, const Type*>, uint32_t> constant_offsets;
  std::map<std::vector<uint32_t>, uint32_t> shapes;
  uint32_t nesting = 0;

  // Makes `instruction` the current one.
  void start(const Instruction& instruction);
  void set_line(const Instruction& instruction);
  uint32_t string_index(Id id);
  // Counts work against the limit on a shader's size.
  void spend(uint64_t units);
  void require(bool holds, const char* fault) const { in.require(holds, fault); }

  // Types.
  Type& declare_type(Id id);
  const Type& type(Id id) const;
  const Type& result_type() const { return type(in.type); }
  void require_shape(const Type& found, const Type& expected) const {
    require(found.shape == expected.shape, "the types do not match");
  }

  // By id. An object's leaves are visible at the cursor.
  Object object(Id id);
  std::optional<Object> find_constant(Id id) const;
  uint32_t constant(Id id) const;
  ir::Scope scope(Id id) const;

  // The current instruction's operands, by index. Only `operand` gives objects that are in memory.
  Object operand(uint32_t index) { return object(in[index]); }
  Leaves flat(uint32_t index, const Type& expected);
  // A scalar or a vector, of `count` components unless that is 0.
  Leaves components(uint32_t index, Class expected, uint32_t count = 0);
  Value scalar(uint32_t index, Class expected) { return components(index, expected, 1)[0]; }
  // An integer scalar of any width, as 32 bits.
  Value word(uint32_t index) { return b.u2u(Scalar::i32, scalar(index, Class::integer)); }
  Pointer pointer(uint32_t index);
  // An untyped pointer takes this type.
  Pointer pointer(uint32_t index, const Type& pointee);

  Leaves allocate(size_t count);
  Leaves copy(ValueSpan values);
  // These give the current instruction its result, and check it against the result type.
  void define(ValueSpan leaves);
  void define(Value leaf) { define(ValueSpan{leaf}); }
  void define_each(FunctionRef<Value(uint32_t leaf)> compute);
  void define(const Pointer& pointer);
  void define(Object object);
  void define_as(Id id, const Object& object);

  Object object_of(const Type& type, const Pointer& pointer);
  Pointer pointer_of(const Object& object);

  // Starts emitting a function. Objects of the one before are forgotten.
  void enter(ir::Instr* function);
  // Emits at the top of the function, where values are visible to all of it.
  void in_prologue(FunctionRef<void()> emit);
  // Emits into an empty region, which `emit` must end.
  void in_region(ir::Region& region, FunctionRef<void()> emit);
  uint32_t add_variable(ir::Space space, uint32_t size, uint32_t align, std::string name = {});
  // A new local variable that lives as long as the function.
  ir::Address add_local(uint32_t size, uint32_t align, std::string name = {});
  ir::Instr* function() const { return function_; }
  Instance& instance() { return instances[instance_]; }
  void set_instance(uint32_t index) { instance_ = index; }

 private:
  struct Definition {
    Object object;
    Type* type = nullptr;
    // The function that the object belongs to, counted by `enter`; 0 for constants.
    uint32_t epoch = 0;
    uint32_t string = 0;
  };

  Definition& definition(Id id);
  bool is_open(const ir::Region* region) const { return region == nullptr || open_[region->owner] == region; }
  Value make_visible(Value value);
  Value from_module_scope(Value value);

  Arena arena_;
  std::deque<Type> types_;
  std::vector<Definition*> definitions_;
  uint64_t work_ = 0;
  ir::Location line_;

  // Holds the constants that are instructions, such as cooperative matrices, to be copied into functions.
  ir::Instr* module_scope_;
  ir::Cloner module_copies_;
  bool has_module_copies_ = false;

  ir::Instr* function_;
  uint32_t instance_ = 0;
  uint32_t epoch_ = 0;
  ir::Instr* prologue_end_ = nullptr;
  bool in_prologue_ = false;
  // By construct: the region of it that is being emitted.
  ir::ValueMap<const ir::Region*> open_;
  // The base of the variable that carries a value out of its region.
  ir::ValueMap<Value> escapes_;
};

// Each of these reads the current instruction, or returns false if that is not of its kind.
bool read_type(Reader& r);
bool read_constant(Reader& r);
bool read_composite(Reader& r);
bool read_arithmetic(Reader& r);
bool read_memory(Reader& r);
bool read_atomic(Reader& r);
bool read_subgroup(Reader& r);
bool read_cooperative(Reader& r);
bool read_image(Reader& r);

// glsl.cpp
void read_extended(Reader& r);

// arithmetic.cpp
ir::Mode fast_math_mode(uint32_t flags);
// Gives the builder the current instruction's mode for an operation on this type.
void set_float_mode(Reader& r, Scalar type);
// Applies an ALU op to the operands from `first` on, perhaps with its first two swapped or its result
// inverted.
void define_componentwise(Reader& r, Op op, Class expected, uint32_t first, bool swaps = false,
                          bool inverts = false);
Value multiply_add(ir::Builder& b, ir::Operand x, ir::Operand y, ir::Operand addend);
Value dot(ir::Builder& b, ValueSpan x, ValueSpan y);
// An ordinary matrix as one IR value, and back.
Value matrix_operand(Reader& r, uint32_t index);
void take_apart(ir::Builder& b, Value value, Leaves leaves);
void define_whole(Reader& r, Value value);

// cooperative.cpp
// Converts the elements, then the use, to those of the result type.
Value convert_cmat(Reader& r, Value matrix, Op conversion);

// composites.cpp
Object null_object(Reader& r, const Type& type);

// memory.cpp
// All that is known about a pointer from its type alone.
Place default_place(const Reader& r, const Type& pointer_type);
bool stays_in_memory(const Type& type);
ir::Access load_access(const Place& place);
ir::Access store_access(const Place& place);
void require_retypable(const Reader& r, const Place& place);
void require_writable(const Reader& r, const Pointer& pointer);
// The leaves of an object that is about to lose its Place, or to be taken apart.
Leaves flatten(Reader& r, const Object& object);
Pointer part_of(Reader& r, const Pointer& pointer, Value index);
Object load(Reader& r, const Type& type, const Pointer& source);
void store(Reader& r, const Pointer& target, const Object& object);
Pointer add_temporary(Reader& r, const Type& type, std::string name = {});
bool is_constant(const Object& object);
Pointer constant_data(Reader& r, const Object& constant);
Value physical_address(ir::Builder& b, ValueSpan pointer);
Leaves physical_pointer(Reader& r, Value address);
// Applies the Memory Operands that start at `index`, and returns the index after them.
uint32_t apply_memory_operands(Reader& r, uint32_t index, Pointer& pointer);

// variables.cpp
bool is_variable(const Instruction& instruction);
void find_constant_tables(Reader& r);
Pointer variable_pointer(Reader& r, const Instruction& variable);
// The image or the sampler that a pointer has chosen, or the buffer.
Leaves read_handle(Reader& r, const Pointer& pointer);
Pointer read_buffer_descriptor(Reader& r, const Pointer& pointer);
void initialize_globals(Reader& r);

// functions.cpp
void read_functions(Reader& r, const Instruction& entry);
void read_call(Reader& r);
Object call(Reader& r, Id function, std::span<const Object> arguments);
const Type& function_type(const Reader& r, Id function);

// control_flow.cpp
void read_body(Reader& r, const Instruction& first_label);

}  // namespace tessera::spirv
