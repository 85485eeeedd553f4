// What each kind of variable points to: descriptors, built-ins, constant tables, shared and private memory.
#include <algorithm>
#include <cstddef>
#include <unordered_set>

#include "compiler/size_limits.h"
#include "compiler/spirv/reader.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

using ir::Access;
using ir::DescriptorKind;
using ir::Space;

// Devices keep buffers and push constants this well aligned, and shared variables are given the same.
constexpr uint32_t kBaseAlign = 16;
// Smaller tables are cheaper as selects.
constexpr uint32_t kMinTableLeaves = 5;
constexpr uint32_t kExplicitLayoutGroup = 1;

Value local_id(ir::Builder& b, uint32_t axis) {
  const std::array<uint32_t, 3>& size = b.shader.workgroup_size;
  if (size[axis] == 1) return b.i32(0);
  const uint32_t below = axis == 0 ? 1 : axis == 1 ? size[0] : size[0] * size[1];
  Value quotient = b.udiv(b.local_invocation_index(), below);
  return below * size[axis] == b.shader.invocations() ? quotient : b.umod(quotient, size[axis]);
}

Values per_axis(FunctionRef<Value(uint32_t)> component) { return {component(0), component(1), component(2)}; }

Values built_in_value(ir::Builder& b, const Instruction& variable, uint32_t built_in) {
  using ir::ProcessorValue;
  using ir::Relation;
  auto mask = [&](Relation relation) { return b.components(b.subgroup_mask({Scalar::i32, 4}, relation)); };
  switch (built_in) {
    case spv::BuiltInNumWorkgroups: return per_axis([&](uint32_t axis) { return b.workgroup_count(axis); });
    case spv::BuiltInWorkgroupId: return per_axis([&](uint32_t axis) { return b.workgroup_id(axis); });
    case spv::BuiltInWorkgroupSize:
      return per_axis([&](uint32_t axis) { return b.i32(b.shader.workgroup_size[axis]); });
    case spv::BuiltInLocalInvocationId: return per_axis([&](uint32_t axis) { return local_id(b, axis); });
    case spv::BuiltInGlobalInvocationId:
      return per_axis([&](uint32_t axis) {
        Value first = b.imul(b.workgroup_id(axis), b.shader.workgroup_size[axis]);
        return b.iadd(first, local_id(b, axis));
      });
    case spv::BuiltInLocalInvocationIndex: return {b.local_invocation_index()};
    case spv::BuiltInSubgroupSize: return {b.i32(b.shader.subgroup_size)};
    case spv::BuiltInSubgroupLocalInvocationId: return {b.subgroup_invocation()};
    case spv::BuiltInSubgroupId: return {b.subgroup_id()};
    case spv::BuiltInNumSubgroups: return {b.i32(divide_up(b.shader.invocations(), b.shader.subgroup_size))};
    case spv::BuiltInSubgroupEqMask: return mask(Relation::eq);
    case spv::BuiltInSubgroupGeMask: return mask(Relation::ge);
    case spv::BuiltInSubgroupGtMask: return mask(Relation::gt);
    case spv::BuiltInSubgroupLeMask: return mask(Relation::le);
    case spv::BuiltInSubgroupLtMask: return mask(Relation::lt);
    case spv::BuiltInDeviceIndex: return {b.i32(0)};
    case spv::BuiltInSMIDNV: return {b.processor_info(ProcessorValue::sm_id)};
    case spv::BuiltInSMCountNV: return {b.processor_info(ProcessorValue::sm_count)};
    case spv::BuiltInWarpIDNV: return {b.processor_info(ProcessorValue::warp_id)};
    case spv::BuiltInWarpsPerSMNV: return {b.processor_info(ProcessorValue::warps_per_sm)};
    default: variable.unsupported("BuiltIn", built_in);
  }
}

// A local copy, which promotion removes, lets any pointer operation work on a built-in.
Pointer built_in_variable(Reader& r, const Instruction& variable, const Type& type) {
  const std::optional<uint32_t> built_in = r.module.decorations(variable.result).find(spv::DecorationBuiltIn);
  variable.require(built_in.has_value(), "a compute shader's only inputs are built-ins");
  const Values value = built_in_value(r.b, variable, *built_in);
  variable.require(type.ir == ir::Type(Scalar::i32, value.size()), "the built-in has the wrong type");
  const Pointer pointer = add_temporary(r, type);
  store(r, pointer, {&type, r.copy(value)});
  return pointer;
}

const Type& without_arrays(const Type& type) {
  const Type* element = &type;
  while (element->kind == Kind::array) element = element->element;
  return *element;
}

bool is_handle(const Type& type) { return type.kind >= Kind::image && type.kind <= Kind::sampled_image; }

bool is_decorated(const Reader& r, const Type& type, spv::Decoration decoration) {
  return r.module.decorations(type.declaration.result).has(decoration);
}

// A block that is one array goes by that array's name too.
void name_binding(Reader& r, const Instruction& variable, const Type& block) {
  const Decorations& decorations = r.module.decorations(variable.result);
  std::string name = r.module.name(variable.result);
  if (name.empty()) name = r.module.name(block.declaration.result);
  const std::string member = block.count == 1 ? r.module.member_name(block.declaration.result) : "";
  if (!member.empty()) name += concat(name.empty() ? "" : ".", member);
  const ir::BindingName named{*decorations.find(spv::DecorationDescriptorSet),
                              *decorations.find(spv::DecorationBinding), name};
  std::vector<ir::BindingName>& names = r.shader.binding_names;
  if (!name.empty() && std::ranges::count(names, named) == 0) names.push_back(named);
}

Pointer descriptor_variable(Reader& r, const Instruction& variable, const Type& type) {
  const Decorations& decorations = r.module.decorations(variable.result);
  const Type& element = without_arrays(type);

  variable.require(
      variable[0] == spv::StorageClassUniformConstant ? is_handle(element) : element.kind == Kind::structure,
      "no descriptor has its type");
  variable.require(decorations.has(spv::DecorationDescriptorSet) && decorations.has(spv::DecorationBinding),
                   "it has no DescriptorSet or no Binding");
  if (r.options.check && element.kind == Kind::structure) name_binding(r, variable, element);
  Place place = {.space = Space::global,
                 .access = decorated_access(decorations),
                 .descriptors = variable.result,
                 .may_alias = decorations.has(spv::DecorationAliased)};
  if (variable[0] == spv::StorageClassUniform && !is_decorated(r, element, spv::DecorationBufferBlock)) {
    place.access = Access::read_only;
  }
  const Pointer pointer = {&type, {r.b.i64(0), r.b.i32(0), r.b.i32(0), r.b.boolean(true)}, place};
  return type.kind == Kind::structure ? read_buffer_descriptor(r, pointer) : pointer;
}

std::pair<uint32_t, uint32_t> set_and_binding(const Reader& r, const Pointer& pointer) {
  const Decorations& decorations = r.module.decorations(pointer.place.descriptors);
  return {decorations.find(spv::DecorationDescriptorSet).value_or(0),
          decorations.find(spv::DecorationBinding).value_or(0)};
}

Pointer global_variable(Reader& r, const Instruction& variable, const Type& type, Space space) {
  const bool is_whole_pointer = space == Space::local && type.is_physical_pointer();
  const uint32_t align = space == Space::shared ? kBaseAlign : type.align;
  const auto [found, is_new] = r.global_variables.try_emplace(variable.result);
  if (is_new) {
    const uint32_t size = is_whole_pointer ? 2 * type.size : type.size;
    found->second = r.add_variable(space, size, align, r.module.name(variable.result));
    r.used_globals.push_back(variable.result);
    if (space == Space::shared && is_decorated(r, without_arrays(type), spv::DecorationBlock) &&
        r.module.decorations(variable.result).has(spv::DecorationAliased)) {
      r.shader.variables.back().alias_group = kExplicitLayoutGroup;
    }
  }
  const Access access = decorated_access(r.module.decorations(variable.result)) & Access::ordered;
  return {&type,
          r.b.address_of(found->second),
          {.space = space, .access = access, .align = align, .holds_whole_pointer = is_whole_pointer}};
}

// The invocations take turns, in the widest units that make up the variable.
void clear_shared(ir::Builder& b, uint32_t variable) {
  const uint32_t size = b.shader.variables[variable].size;
  const uint32_t unit = size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : 1;
  b.for_range(b.local_invocation_index(), size / unit, b.shader.invocations(), [&](Value index) {
    b.store(b.address_of(variable, b.imul(index, unit)), b.constant(ir::integer_of_size(8 * unit), 0),
            Space::shared, unit);
  });
}

class TableFinder {
 public:
  explicit TableFinder(Reader& reader) : r_(reader) {}

  void visit(const Instruction& in) {
    switch (in.opcode) {
      case spv::OpVariable: return add(in);
      case spv::OpAccessChain:
      case spv::OpInBoundsAccessChain:
        if (const auto root = roots_.find(in[0]); root != roots_.end())
          roots_.emplace(in.result, root->second);
        return;
      case spv::OpStore: return write(in[0], in[1]);
      case spv::OpCopyMemory:
      case spv::OpCopyObject: return write(in[0], 0);
      // Modf and Frexp write through their last operand.
      case spv::OpExtInst: return in.size() == 4 ? write(in[3], 0) : void();
      case spv::OpFunctionCall:
        for (Id argument : in.operands) write(argument, 0);
        return;
      default: return;
    }
  }

 private:
  void add(const Instruction& in) {
    if (in[0] != spv::StorageClassFunction && in[0] != spv::StorageClassPrivate) return;
    r_.in = in;
    const Type* type = r_.result_type().element;
    if (type == nullptr || type->kind != Kind::array || type->leaves < kMinTableLeaves) return;
    roots_.emplace(in.result, in.result);
    if (in.size() > 1) write(in.result, in[1]);
  }

  void write(Id pointer, Id value) {
    const auto root = roots_.find(pointer);
    if (root == roots_.end() || written_.contains(root->second)) return;
    const std::optional<Object> constant = r_.find_constant(value);
    r_.spend(constant ? constant->size() : 0);
    if (pointer == root->second && constant && is_constant(*constant) &&
        r_.constant_tables.try_emplace(pointer, value).first->second == value) {
      return;
    }
    written_.insert(root->second);
    r_.constant_tables.erase(root->second);
  }

  Reader& r_;
  // The array variable that each pointer leads into.
  std::unordered_map<Id, Id> roots_;
  std::unordered_set<Id> written_;
};

}  // namespace

bool is_variable(const Instruction& instruction) {
  return instruction.opcode == spv::OpVariable || instruction.opcode == spv::OpUntypedVariableKHR;
}

void find_constant_tables(Reader& r) {
  TableFinder finder(r);
  for (Instruction in = r.module.first(); !r.module.is_past_end(in); in = r.module.after(in))
    finder.visit(in);
}

Pointer variable_pointer(Reader& r, const Instruction& variable) {
  const Type& pointer_type = r.type(variable.type);
  variable.require(pointer_type.kind == Kind::pointer && pointer_type.element != nullptr &&
                       pointer_type.storage == variable[0],
                   "its type is not a pointer to its storage class");
  const bool is_untyped = variable.opcode == spv::OpUntypedVariableKHR;
  const Type& type = is_untyped ? r.type(variable[1]) : *pointer_type.element;
  variable.require(is_untyped == pointer_type.is_untyped_pointer(), "its type is the wrong kind of pointer");
  if (const auto table = r.constant_tables.find(variable.result); table != r.constant_tables.end()) {
    Object constant = r.object(table->second);
    r.require_shape(*constant.type, type);
    constant.type = &type;
    return constant_data(r, constant);
  }
  switch (variable[0]) {
    case spv::StorageClassFunction: {
      const Pointer pointer = add_temporary(r, type, r.module.name(variable.result));
      if (variable.size() > 1) store(r, pointer, r.object(variable[1]));
      return pointer;
    }
    case spv::StorageClassPrivate: return global_variable(r, variable, type, Space::local);
    case spv::StorageClassWorkgroup: return global_variable(r, variable, type, Space::shared);
    case spv::StorageClassInput: return built_in_variable(r, variable, type);
    case spv::StorageClassPushConstant:
      variable.require(type.size <= kMaxPushConstantBytes, "its size is over the limit for push constants");
      return {&type,
              {r.b.push_constant_base(), r.b.i32(0), r.b.i32(type.size), r.b.boolean(true)},
              {.space = Space::argument, .access = Access::read_only, .align = kBaseAlign}};
    case spv::StorageClassUniform:
    case spv::StorageClassUniformConstant:
    case spv::StorageClassStorageBuffer: return descriptor_variable(r, variable, type);
    default: variable.unsupported("StorageClass", variable[0]);
  }
}

Leaves read_handle(Reader& r, const Pointer& pointer) {
  const auto [set, binding] = set_and_binding(r, pointer);
  const Kind kind = pointer.pointee->kind;
  r.require(is_handle(*pointer.pointee), "a descriptor cannot be loaded as this type");
  const Leaves leaves = r.allocate(pointer.pointee->leaves);
  Value index = pointer.address.offset;
  if (kind != Kind::sampler) leaves.front() = r.b.descriptor(index, DescriptorKind::image, set, binding);
  if (kind != Kind::image) leaves.back() = r.b.descriptor(index, DescriptorKind::sampler, set, binding);
  return leaves;
}

Pointer read_buffer_descriptor(Reader& r, const Pointer& pointer) {
  const std::pair<uint32_t, uint32_t> slot = set_and_binding(r, pointer);
  auto field = [&](Scalar type, uint32_t offset) {
    return r.b.descriptor_read(type, pointer.address.offset, DescriptorKind::buffer, slot.first, slot.second,
                               offset);
  };
  Pointer buffer = pointer;
  buffer.address = {field(Scalar::i64, offsetof(BufferDescriptor, address)), r.b.i32(0),
                    field(Scalar::i32, offsetof(BufferDescriptor, size)), r.b.boolean(true)};
  buffer.place.descriptors = 0;
  buffer.place.align = kBaseAlign;
  return buffer;
}

void initialize_globals(Reader& r) {
  bool clears_shared = false;
  for (size_t i = 0; i < r.used_globals.size(); ++i) {
    r.start(r.module.definition(r.used_globals[i], r.in));
    const uint32_t variable = r.global_variables[r.in.result];
    const uint32_t initializer = r.in.opcode == spv::OpVariable ? 1 : 2;
    if (r.in[0] == spv::StorageClassPrivate) {
      r.b.declare(variable);
      if (r.in.size() > initializer) store(r, variable_pointer(r, r.in), r.operand(initializer));
    } else if (r.in.size() > initializer) {
      r.module.definition(r.in[initializer], r.in, spv::OpConstantNull);
      clear_shared(r.b, variable);
      clears_shared = true;
    }
  }
  if (clears_shared) r.b.barrier(ir::Scope::workgroup, ir::Orders::shared);
}

}  // namespace tessera::spirv
