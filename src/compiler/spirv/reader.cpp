#include "compiler/spirv/reader.h"

#include <algorithm>
#include <utility>

#include "compiler/size_limits.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

// Most of the work that is counted, such as copying leaves, emits nothing.
constexpr uint64_t kWorkPerInstruction = 16;

}  // namespace

bool belongs_to(Scalar scalar, Class expected) {
  switch (expected) {
    case Class::boolean: return scalar == Scalar::boolean;
    case Class::integer: return ir::is_integer(scalar);
    case Class::floating: return ir::is_float(scalar);
    default: return true;
  }
}

Reader::Reader(const Module& source, const CompileOptions& compile_options, ir::Shader& target)
    : module(source),
      options(compile_options),
      shader(target),
      b(target),
      definitions_(source.bound()),
      module_scope_(target.create({Op::function}, {}, {})),
      module_copies_(b),
      function_(module_scope_),
      open_(target),
      escapes_(target) {
  b.cursor = ir::Cursor::end_of(module_scope_->region());
  open_[module_scope_] = &module_scope_->region();
}

void Reader::start(const Instruction& instruction) {
  in = instruction;
  spend(1 + in.size());
  line_.spirv_word = in.position;
  line_.spirv_opcode = in.opcode;
  b.location = static_cast<uint32_t>(shader.locations.size());
  b.mode = ir::Mode::none;
  shader.locations.push_back(line_);
}

void Reader::set_line(const Instruction& instruction) {
  in = instruction;
  if (in.opcode == spv::OpLine) {
    line_ = {string_index(in[0]), in[1]};
  } else if (in.opcode == spv::OpExtInst) {  // DebugLine, whose DebugSource names the file
    line_ = {string_index(module.definition(in[2], in, spv::OpExtInst)[2]), constant(in[3])};
  } else {
    line_ = {};
  }
}

uint32_t Reader::string_index(Id id) {
  const Instruction string = module.definition(id, in, spv::OpString);
  uint32_t& index = definition(id).string;
  if (index == 0) {
    index = static_cast<uint32_t>(shader.strings.size());
    shader.strings.push_back(string.string(0));
  }
  return index;
}

void Reader::spend(uint64_t units) {
  work_ += units;
  if (work_ > kMaxInstructions * kWorkPerInstruction || shader.value_count() > kMaxInstructions) {
    in.fail(concat("the shader's size is over the limit of ", kMaxInstructions, " instructions"));
  }
}

Reader::Definition& Reader::definition(Id id) {
  require(id < definitions_.size(), "an id is out of bounds");
  if (definitions_[id] == nullptr) definitions_[id] = arena_.make<Definition>();
  return *definitions_[id];
}

Type& Reader::declare_type(Id id) {
  Type*& type = definition(id).type;
  if (type == nullptr) type = &types_.emplace_back();
  return *type;
}

const Type& Reader::type(Id id) const {
  if (id >= definitions_.size() || definitions_[id] == nullptr || definitions_[id]->type == nullptr) {
    in.fail(concat('%', id, " is not a type that has been declared"));
  }
  return *definitions_[id]->type;
}

Object Reader::object(Id id) {
  Definition& found = definition(id);
  if (found.object.type == nullptr || (found.epoch != 0 && found.epoch != epoch_)) {
    const Instruction variable = module.definition(id, in);
    if (!is_variable(variable) || variable[0] == spv::StorageClassFunction || epoch_ == 0) {
      in.fail(concat('%', id, " is not a value here"));
    }
    in_prologue([&] { define_as(id, object_of(type(variable.type), variable_pointer(*this, variable))); });
  }
  Object object = found.object;
  if (!std::ranges::all_of(object.leaves, [&](Value leaf) { return is_open(leaf->home()); })) {
    object.leaves = copy(object.leaves);
    for (Value& leaf : object.leaves) leaf = make_visible(leaf);
  }
  spend(object.size() / kWorkPerInstruction);
  return object;
}

// SPIR-V lets a value be used wherever its block dominates; the IR, only inside its region.
Value Reader::make_visible(Value value) {
  ir::Region* home = value->home();
  if (is_open(home)) return value;
  if (home->owner == module_scope_) return from_module_scope(value);
  const uint32_t size = value->type.bytes();
  const uint32_t align = ir::byte_size(value->type.scalar);
  auto address = [&] { return ir::Address{escapes_[value], b.i32(0), b.i32(size), b.boolean(true)}; };
  if (escapes_[value] == nullptr) {
    Value base = add_local(size, align).base;
    escapes_[value] = base;
    const ir::Cursor use = b.cursor;
    b.cursor = ir::Cursor::after(value->op == Op::result ? value->target() : value);
    b.store(address(), value, ir::Space::local, align);
    b.cursor = use;
  }
  return b.load(value->type, address(), ir::Space::local, align);
}

Value Reader::from_module_scope(Value value) {
  if (!std::exchange(has_module_copies_, true)) {
    in_prologue([&] {
      for (const ir::Instr* instr : module_scope_->region()) module_copies_.clone(instr);
    });
  }
  return module_copies_[value];
}

std::optional<Object> Reader::find_constant(Id id) const {
  const Definition* found = id < definitions_.size() ? definitions_[id] : nullptr;
  if (found == nullptr || found->object.type == nullptr || found->epoch != 0) return std::nullopt;
  return found->object;
}

uint32_t Reader::constant(Id id) const {
  const std::optional<Object> found = find_constant(id);
  if (!found || found->type->kind != Kind::scalar || ir::is_float(found->type->ir.scalar) ||
      !(*found)[0]->is_constant() || (*found)[0]->bits() > UINT32_MAX) {
    in.fail(concat('%', id, " is not a constant integer that fits in 32 bits"));
  }
  return static_cast<uint32_t>((*found)[0]->bits());
}

ir::Scope Reader::scope(Id id) const {
  switch (const uint32_t value = constant(id)) {
    case spv::ScopeInvocation: return ir::Scope::invocation;
    case spv::ScopeSubgroup: return ir::Scope::subgroup;
    case spv::ScopeWorkgroup: return ir::Scope::workgroup;
    case spv::ScopeQueueFamily:
    case spv::ScopeDevice:
    case spv::ScopeCrossDevice: return ir::Scope::device;
    default: in.unsupported("Scope", value);
  }
}

Leaves Reader::flat(uint32_t index, const Type& expected) {
  const Object object = operand(index);
  require_shape(*object.type, expected);
  return flatten(*this, object);
}

Leaves Reader::components(uint32_t index, Class expected, uint32_t count) {
  const Object object = operand(index);
  if (!object.type->is_scalar_or_vector() || !belongs_to(object.type->ir.scalar, expected) ||
      (count != 0 && object.size() != count)) {
    in.fail(concat('%', in[index], " has the wrong type"));
  }
  return object.leaves;
}

Pointer Reader::pointer(uint32_t index) {
  const Object object = operand(index);
  if (object.type->kind != Kind::pointer || object.type->element == nullptr) {
    in.fail(concat('%', in[index], " is not a pointer"));
  }
  return pointer_of(object);
}

Pointer Reader::pointer(uint32_t index, const Type& pointee) {
  Pointer typed = pointer(index);
  if (typed.pointee->kind != Kind::void_) return typed;
  require_retypable(*this, typed.place);
  typed.pointee = &pointee;
  return typed;
}

Leaves Reader::allocate(size_t count) {
  spend(count);
  return arena_.array<Value>(count);
}

Leaves Reader::copy(ValueSpan values) {
  const Leaves leaves = allocate(values.size());
  std::ranges::copy(values, leaves.begin());
  return leaves;
}

void Reader::define(ValueSpan leaves) {
  const Type& type = result_type();
  require(leaves.size() == type.leaves, "the result type is wrong");
  size_t next = 0;
  for_each_leaf(type,
                [&](ir::Type leaf) { require(leaves[next++]->type == leaf, "the result type is wrong"); });
  define_as(in.result, {&type, copy(leaves), default_place(*this, type)});
}

void Reader::define_each(FunctionRef<Value(uint32_t)> compute) {
  const Leaves leaves = allocate(result_type().leaves);
  for (uint32_t i = 0; i < leaves.size(); ++i) leaves[i] = compute(i);
  define(leaves);
}

void Reader::define(const Pointer& pointer) {
  const Type& type = result_type();
  require(type.kind == Kind::pointer && type.element != nullptr, "the result type is not a pointer");
  if (!type.is_untyped_pointer()) require_shape(*type.element, *pointer.pointee);
  define_as(in.result, object_of(type, pointer));
}

void Reader::define(Object object) {
  require_shape(*object.type, result_type());
  object.type = &result_type();
  define_as(in.result, object);
}

void Reader::define_as(Id id, const Object& object) {
  Definition& defined = definition(id);
  defined.object = object;
  defined.epoch = epoch_;
}

Object Reader::object_of(const Type& type, const Pointer& pointer) {
  const Value leaves[] = {pointer.address.base, pointer.address.offset, pointer.address.limit,
                          pointer.cmat_index};
  return {&type, copy({leaves, kPointerLeaves + (pointer.cmat_index != nullptr)}), pointer.place};
}

Pointer Reader::pointer_of(const Object& object) {
  return {object.in_memory != nullptr ? object.in_memory : object.type->element,
          {object[0], object[1], object[2], b.boolean(true)},
          object.place,
          object.size() > kPointerLeaves ? object[kPointerLeaves] : nullptr};
}

void Reader::enter(ir::Instr* function) {
  open_[function_] = nullptr;
  function_ = function;
  open_[function] = &function->region();
  b.cursor = ir::Cursor::end_of(function->region());
  ++epoch_;
  prologue_end_ = nullptr;
  has_module_copies_ = false;
}

void Reader::in_prologue(FunctionRef<void()> emit) {
  if (in_prologue_) return emit();
  ir::Region& body = function_->region();
  const ir::Cursor end = {&body, prologue_end_ != nullptr ? prologue_end_->next : body.first};
  const ir::Cursor outer = std::exchange(b.cursor, end);
  in_prologue_ = true;
  emit();
  in_prologue_ = false;
  prologue_end_ = end.position != nullptr ? end.position->prev : body.last;
  b.cursor = outer;
}

void Reader::in_region(ir::Region& region, FunctionRef<void()> emit) {
  if (++nesting > kMaxNesting) in.fail(concat("control flow nests deeper than the limit of ", kMaxNesting));
  instance().nesting = std::max(instance().nesting, nesting);
  const ir::Cursor outer = std::exchange(b.cursor, ir::Cursor::end_of(region));
  open_[region.owner] = &region;
  emit();
  open_[region.owner] = nullptr;
  b.cursor = outer;
  --nesting;
}

uint32_t Reader::add_variable(ir::Space space, uint32_t size, uint32_t align, std::string name) {
  if (size > kMaxVariableBytes) {
    in.fail(concat("a variable's size is over the limit of ", kMaxVariableBytes, " bytes"));
  }
  return shader.add_variable({std::move(name), space, size, align});
}

ir::Address Reader::add_local(uint32_t size, uint32_t align, std::string name) {
  const uint32_t variable = add_variable(ir::Space::local, size, align, std::move(name));
  ir::Address address;
  in_prologue([&] {
    b.declare(variable);
    address = b.address_of(variable);
  });
  return address;
}

}  // namespace tessera::spirv
