// Pointers, loads and stores.
#include <algorithm>
#include <bit>
#include <cstring>

#include "compiler/size_limits.h"
#include "compiler/spirv/reader.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

using ir::Access;
using ir::Space;

constexpr uint32_t kMaxLeavesInRegisters = 512;
constexpr uint32_t kMaxAlign = 16;

Pointer advance(Reader& r, Pointer pointer, Value index, uint32_t stride) {
  ir::Builder& b = r.b;
  if (index->type == Scalar::i64 && pointer.address.limit->equals(ir::kNoLimit)) {
    pointer.address.base = b.iadd(pointer.address.base, b.imul(index, stride));
  } else if (stride != 0) {
    pointer.address = b.advance(pointer.address, b.imul(b.i2i(Scalar::i32, index), stride));
  }
  pointer.place.align = align_after(pointer.place.align, (index->is_constant() ? index->bits() : 1) * stride);
  return pointer;
}

Pointer at_offset(Reader& r, const Pointer& pointer, uint32_t offset) {
  return advance(r, pointer, r.b.i32(offset), 1);
}

Pointer choose_descriptor(Reader& r, Pointer pointer, Value index) {
  const Type& array = *pointer.pointee;
  r.require(array.kind == Kind::array, "an image or a sampler has no parts");
  pointer.pointee = array.element;
  pointer.address.offset =
      r.b.iadd(r.b.imul(pointer.address.offset, array.count), r.b.u2u(Scalar::i32, index));
  return array.element->kind == Kind::structure ? read_buffer_descriptor(r, pointer) : pointer;
}

uint32_t column_stride(const Type& matrix, const MatrixLayout& layout) {
  return layout.stride != 0 ? layout.stride : matrix.stride;
}

uint32_t align_of(const Pointer& pointer, ir::Type type) {
  return std::max(pointer.place.align, ir::byte_size(type.scalar));
}

// Outside the local space a boolean is a word.
Value load_value(Reader& r, const Pointer& source, ir::Type type) {
  const Place& place = source.place;
  r.require(place.space == Space::local || !type.is_cmat(), "a cooperative matrix cannot be kept here");
  if (type.scalar == Scalar::boolean && place.space != Space::local) {
    return r.b.ine(load_value(r, source, type.with(Scalar::i32)), 0);
  }
  return r.b.load(type, source.address, place.space, align_of(source, type), load_access(place));
}

void store_value(Reader& r, const Pointer& target, Value value) {
  const Place& place = target.place;
  r.require(place.space == Space::local || !value->type.is_cmat(),
            "a cooperative matrix cannot be kept here");
  if (value->type.scalar == Scalar::boolean && place.space != Space::local) value = r.b.select(value, 1, 0);
  r.b.store(target.address, value, place.space, align_of(target, value->type), store_access(place));
}

bool is_taken_apart(const Pointer& pointer) {
  const Kind kind = pointer.pointee->kind;
  return kind == Kind::array || kind == Kind::structure ||
         (kind == Kind::vector && pointer.place.matrix.row_major);
}

bool is_stored_as_address(const Pointer& pointer) {
  return pointer.pointee->is_physical_pointer() && !pointer.place.holds_whole_pointer;
}

// Visits what one IR access moves: the pieces of an aggregate, each with its share of the leaves.
void for_each_piece(Reader& r, const Pointer& pointer, Leaves leaves,
                    FunctionRef<void(const Pointer&, Leaves)> visit) {
  const Type& type = *pointer.pointee;
  if (leaves.empty()) return;
  if (!is_taken_apart(pointer)) return visit(pointer, leaves);
  for (uint32_t i = 0; i < type.count; ++i) {
    for_each_piece(r, part_of(r, pointer, r.b.i32(i)),
                   leaves.subspan(type.first_leaf(i), type.part(i).leaves), visit);
  }
}

// Handles, tensor descriptions and whole pointers are stored leaf after leaf.
void for_each_word(Reader& r, const Pointer& pointer,
                   FunctionRef<void(const Pointer&, ir::Type, uint32_t)> visit) {
  r.require(pointer.place.space == Space::local, "only private memory can hold this type");
  uint32_t offset = 0;
  uint32_t index = 0;
  for_each_leaf(*pointer.pointee, [&](ir::Type leaf) {
    visit(at_offset(r, pointer, offset), leaf, index++);
    offset += leaf.bytes();
  });
}

ir::Major major_of(const Place& place) { return place.matrix.row_major ? ir::Major::row : ir::Major::column; }

void load_piece(Reader& r, const Pointer& source, Leaves leaves) {
  const Type& type = *source.pointee;
  const Place& place = source.place;
  if (place.descriptors != 0) {
    std::ranges::copy(read_handle(r, source), leaves.begin());
  } else if (place.whole_cmat != nullptr) {
    leaves[0] = r.b.cmat_extract(type.ir, load_value(r, source, place.whole_cmat->ir), source.cmat_index);
  } else if (type.kind == Kind::matrix) {
    const uint32_t stride = column_stride(type, place.matrix);
    take_apart(r.b,
               r.b.matrix_load(type.ir, source.address, stride, major_of(place), place.space,
                               align_of(source, type.ir), load_access(place)),
               leaves);
  } else if (!type.ir.is_none()) {
    take_apart(r.b, load_value(r, source, type.ir), leaves);
  } else if (is_stored_as_address(source)) {
    std::ranges::copy(physical_pointer(r, load_value(r, source, Scalar::i64)), leaves.begin());
  } else {
    for_each_word(r, source, [&](const Pointer& word, ir::Type leaf, uint32_t i) {
      leaves[i] = load_value(r, word, leaf);
    });
  }
}

void store_piece(Reader& r, const Pointer& target, Leaves leaves) {
  const Type& type = *target.pointee;
  const Place& place = target.place;
  if (place.whole_cmat != nullptr) {
    Value matrix = load_value(r, target, place.whole_cmat->ir);
    store_value(r, target, r.b.cmat_insert(matrix, target.cmat_index, leaves[0]));
  } else if (type.kind == Kind::matrix) {
    r.b.matrix_store(target.address, column_stride(type, place.matrix), r.b.matrix(type.ir, leaves),
                     major_of(place), place.space, align_of(target, type.ir), store_access(place));
  } else if (!type.ir.is_none()) {
    store_value(r, target, r.b.vec(leaves));
  } else if (is_stored_as_address(target)) {
    store_value(r, target, physical_address(r.b, leaves));
  } else {
    for_each_word(r, target,
                  [&](const Pointer& word, ir::Type, uint32_t i) { store_value(r, word, leaves[i]); });
  }
}

Leaves load_leaves(Reader& r, const Pointer& source) {
  const Leaves leaves = r.allocate(source.pointee->leaves);
  for_each_piece(r, source, leaves, [&](const Pointer& piece, Leaves part) { load_piece(r, piece, part); });
  return leaves;
}

void store_leaves(Reader& r, const Pointer& target, Leaves leaves) {
  for_each_piece(r, target, leaves, [&](const Pointer& piece, Leaves part) { store_piece(r, piece, part); });
}

// Large arrays are copied by loops. The two layouts may differ.
void copy_memory(Reader& r, const Pointer& target, const Pointer& source) {
  const Type& type = *target.pointee;
  if (!stays_in_memory(type)) return store_leaves(r, target, load_leaves(r, source));
  auto copy_part = [&](Value index) { copy_memory(r, part_of(r, target, index), part_of(r, source, index)); };
  if (type.kind == Kind::array) return r.b.for_range(0, type.count, 1, copy_part, ir::Unroll::never);
  for (uint32_t i = 0; i < type.count; ++i) copy_part(r.b.i32(i));
}

void write_constants(Reader& r, const Pointer& pointer, Leaves leaves, std::span<std::byte> bytes) {
  const Type& type = *pointer.pointee;
  if (type.kind == Kind::scalar) {
    const uint64_t offset = pointer.address.offset->bits();
    const uint64_t bits = leaves[0]->is_constant() ? leaves[0]->bits() : 0;
    r.require(offset + type.size <= bytes.size(), "a constant's layout overflows it");
    std::memcpy(&bytes[offset], &bits, type.size);
    return;
  }
  for (uint32_t i = 0; i < type.count && !leaves.empty(); ++i) {
    write_constants(r, part_of(r, pointer, r.b.i32(i)),
                    leaves.subspan(type.first_leaf(i), type.part(i).leaves), bytes);
  }
}

// A logical pointer steps within its object, a physical one anywhere, backwards too.
Pointer step_over(Reader& r, Pointer pointer, const Type& type, Value count) {
  if (pointer.place.descriptors != 0) {
    pointer.address.offset = r.b.iadd(pointer.address.offset, r.b.i2i(Scalar::i32, count));
    return pointer;
  }
  if (type.is_physical_pointer()) {
    count = r.b.i2i(Scalar::i64, count);
    pointer.address.limit = r.b.i32(ir::kNoLimit);
  }
  const auto packed =
      static_cast<uint32_t>(align_up<uint64_t>(pointer.pointee->size, pointer.pointee->align));
  const uint32_t stride = pointer.place.shared_stride != 0 ? pointer.place.shared_stride : type.stride;
  return advance(r, pointer, count, stride != 0 ? stride : packed);
}

// An untyped instruction names the type that it sees before its pointer.
Pointer retyped_operand(Reader& r) {
  Pointer pointer = r.pointer(1);
  pointer.pointee = &r.type(r.in[0]);
  pointer.place.matrix = {};
  pointer.place.shared_stride = 0;
  if (pointer.place.descriptors == 0) require_retypable(r, pointer.place);
  return pointer;
}

void access_chain(Reader& r, bool is_untyped, bool steps) {
  uint32_t next = is_untyped ? 1 : 0;
  Pointer pointer = is_untyped ? retyped_operand(r) : r.pointer(0);
  const Type& base_type = *r.operand(next++).type;
  r.require(r.result_type().storage == base_type.storage, "the storage classes differ");
  if (steps) pointer = step_over(r, pointer, base_type, r.scalar(next++, Class::integer));
  while (next < r.in.size()) pointer = part_of(r, pointer, r.scalar(next++, Class::integer));
  r.define(pointer);
}

void array_length(Reader& r, const Pointer& block, uint32_t member) {
  r.require(block.pointee->kind == Kind::structure, "it does not point to a struct");
  const Pointer array = part_of(r, block, r.b.i32(member));
  r.require(array.pointee->kind == Kind::array && array.pointee->stride != 0, "the member is not an array");
  const ir::Address& address = array.address;
  Value bytes = r.b.isub(r.b.umax(address.limit, address.offset), address.offset);
  r.define(r.b.udiv(bytes, array.pointee->stride));
}

void compare_pointers(Reader& r) {
  ir::Builder& b = r.b;
  const Type& type = *r.operand(0).type;
  const ir::Address x = r.pointer(0).address;
  const ir::Address y = r.pointer(1).address;
  Value distance = physical_address(b, {x.base, x.offset});
  distance = b.isub(distance, physical_address(b, {y.base, y.offset}));
  if (r.in.opcode == spv::OpPtrDiff) {
    const Scalar result = r.result_type().ir.scalar;
    r.require(ir::is_integer(result), "the result type is wrong");
    const uint32_t stride = type.stride != 0 ? type.stride : std::max(type.element->size, 1u);
    return r.define(b.i2i(result, b.idiv(distance, stride)));
  }
  Value equal = b.ieq(distance, 0);
  // A variable's base may be 0, as is the null pointer's; only the latter has a limit of 0.
  if (!type.is_physical_pointer()) {
    Value is_null = b.ieq(x.limit, 0);
    equal = b.iand(equal, b.inot(b.ixor(is_null, b.ieq(y.limit, 0))));
  }
  r.define(r.in.opcode == spv::OpPtrEqual ? equal : b.inot(equal));
}

void read_store(Reader& r) {
  if (r.constant_tables.contains(r.in[0])) return;
  const Object object = r.operand(1);
  Pointer target = r.pointer(0, *object.type);
  apply_memory_operands(r, 2, target);
  store(r, target, object);
}

void copy_bytes(Reader& r, const Pointer& target, const Pointer& source, Value size) {
  require_retypable(r, target.place);
  require_retypable(r, source.place);
  const uint32_t unit = align_after(std::min({target.place.align, source.place.align, 4u}),
                                    size->is_constant() ? size->bits() : 1);
  r.b.for_range(0, r.b.udiv(size, unit), 1, [&](Value index) {
    Value data = load_value(r, advance(r, source, index, unit), ir::integer_of_size(8 * unit));
    store_value(r, advance(r, target, index, unit), data);
  });
}

void read_copy(Reader& r, bool is_sized) {
  Pointer target = r.pointer(0, *r.pointer(1).pointee);
  Pointer source = r.pointer(1, *target.pointee);
  const uint32_t first = is_sized ? 3 : 2;
  const uint32_t next = apply_memory_operands(r, first, target);
  apply_memory_operands(r, next < r.in.size() ? next : first, source);
  require_writable(r, target);
  if (is_sized) return copy_bytes(r, target, source, r.word(2));
  r.require_shape(*source.pointee, *target.pointee);
  copy_memory(r, target, source);
}

}  // namespace

bool stays_in_memory(const Type& type) { return type.is_plain && type.leaves > kMaxLeavesInRegisters; }

Place default_place(const Reader& r, const Type& type) {
  if (type.kind != Kind::pointer) return {};
  switch (type.storage) {
    case spv::StorageClassFunction:
    case spv::StorageClassPrivate:
    case spv::StorageClassUniformConstant:
    case spv::StorageClassInput: return {.space = Space::local};
    case spv::StorageClassWorkgroup: return {.space = Space::shared};
    case spv::StorageClassPushConstant: return {.space = Space::argument, .access = Access::read_only};
    case spv::StorageClassUniform:
    case spv::StorageClassStorageBuffer:
    case spv::StorageClassImage: return {.space = Space::global};
    case spv::StorageClassPhysicalStorageBuffer: return {.space = Space::global, .may_alias = true};
    default: r.in.unsupported("StorageClass", type.storage);
  }
}

Access load_access(const Place& place) {
  const bool changes = any(place.access & (Access::coherent | Access::ordered));
  if (place.space == Space::local) return Access::none;
  if (place.space == Space::shared) return place.access & Access::ordered;
  return changes ? place.access & (Access::coherent | Access::ordered) : place.access;
}

Access store_access(const Place& place) {
  return load_access(place) & (Access::coherent | Access::ordered | Access::streaming);
}

void require_retypable(const Reader& r, const Place& place) {
  r.require(place.space != Space::local && place.descriptors == 0 && place.whole_cmat == nullptr,
            "only memory with an explicit layout can be seen as another type");
}

void require_writable(const Reader& r, const Pointer& pointer) {
  const Place& place = pointer.place;
  r.require(!place.is_constant_data && place.descriptors == 0 && place.space != Space::argument,
            "it writes to memory that is read-only");
}

Leaves flatten(Reader& r, const Object& object) {
  if (object.in_memory != nullptr) return load_leaves(r, r.pointer_of(object));
  if (object.type->kind == Kind::pointer) {
    const Place& place = object.place;
    r.require(place.space == default_place(r, *object.type).space && place.descriptors == 0 &&
                  !place.holds_whole_pointer && place.whole_cmat == nullptr,
              "this pointer cannot be a variable pointer");
  }
  return object.leaves;
}

Pointer part_of(Reader& r, const Pointer& pointer, Value index) {
  r.spend(1);
  if (pointer.place.descriptors != 0) return choose_descriptor(r, pointer, index);
  const Type& type = *pointer.pointee;
  Pointer part = pointer;
  part.pointee = type.element;
  part.place.shared_stride = type.kind == Kind::array && part.place.space == Space::shared ? type.stride : 0;
  MatrixLayout& layout = part.place.matrix;
  switch (type.kind) {
    case Kind::array: return advance(r, part, index, type.stride);
    case Kind::vector: return advance(r, part, index, layout.row_major ? layout.stride : type.stride);
    case Kind::matrix:
      return advance(r, part, index, layout.row_major ? type.element->stride : column_stride(type, layout));
    case Kind::structure: {
      r.require(index->is_constant() && index->bits() < type.count, "there is no such member");
      const Member& member = type.members[index->bits()];
      part.pointee = member.type;
      layout = member.matrix;
      const Access trusted = part.place.may_alias ? Access::coherent | Access::ordered : member.access;
      part.place.access = part.place.access | (member.access & trusted);
      return at_offset(r, part, member.offset);
    }
    case Kind::cmat:
      part.place.whole_cmat = &type;
      part.cmat_index = r.b.u2u(Scalar::i32, index);
      return part;
    default: r.in.fail("it has too many indices");
  }
}

Object load(Reader& r, const Type& type, const Pointer& source) {
  r.require_shape(*source.pointee, type);
  if (!stays_in_memory(type)) {
    Place place = default_place(r, type);
    if (source.place.descriptors != 0) place.access = source.place.access;
    return {&type, load_leaves(r, source), place};
  }
  Pointer snapshot = source;
  if (!any(load_access(source.place) & Access::read_only)) {
    snapshot = add_temporary(r, type);
    copy_memory(r, snapshot, source);
  }
  Object object = r.object_of(type, snapshot);
  object.in_memory = snapshot.pointee;
  return object;
}

void store(Reader& r, const Pointer& target, const Object& object) {
  r.require_shape(*object.type, *target.pointee);
  require_writable(r, target);
  if (object.in_memory != nullptr) return copy_memory(r, target, r.pointer_of(object));
  if (stays_in_memory(*object.type) && is_constant(object))
    return copy_memory(r, target, constant_data(r, object));
  store_leaves(r, target, flatten(r, object));
}

Pointer add_temporary(Reader& r, const Type& type, std::string name) {
  const bool is_pointer = type.is_physical_pointer();
  const ir::Address address =
      r.add_local(is_pointer ? 2 * type.size : type.size, type.align, std::move(name));
  return {&type, address, {.align = type.align, .holds_whole_pointer = is_pointer}};
}

bool is_constant(const Object& object) {
  return object.type->is_plain && object.in_memory == nullptr &&
         std::ranges::all_of(object.leaves,
                             [](Value leaf) { return leaf->is_constant() || leaf->is_undef(); });
}

Pointer constant_data(Reader& r, const Object& constant) {
  const Type& type = *constant.type;
  const Place place = {
      .space = Space::global, .access = Access::read_only, .align = kMaxAlign, .is_constant_data = true};
  Pointer pointer = {&type, {nullptr, r.b.i32(0), r.b.i32(type.size), r.b.boolean(true)}, place};
  std::vector<std::byte>& data = r.shader.constant_data;
  const auto [found, is_new] = r.constant_offsets.try_emplace({constant.leaves.data(), &type}, data.size());
  if (is_new) {
    if (data.size() + type.size > kMaxVariableBytes) {
      r.in.fail(concat("the constant tables are over the limit of ", kMaxVariableBytes, " bytes"));
    }
    data.resize(align_up(data.size() + type.size, kMaxAlign));
    write_constants(r, pointer, constant.leaves, std::span(data).subspan(found->second, type.size));
  }
  pointer.address.base = r.b.constant_base(found->second);
  return pointer;
}

Value physical_address(ir::Builder& b, ValueSpan pointer) {
  return b.iadd(pointer[0], b.u2u(Scalar::i64, pointer[1]));
}

Leaves physical_pointer(Reader& r, Value address) {
  return r.copy({address, r.b.i32(0), r.b.i32(ir::kNoLimit)});
}

uint32_t apply_memory_operands(Reader& r, uint32_t index, Pointer& pointer) {
  if (index >= r.in.size()) return index;
  const uint32_t mask = r.in[index++];
  Place& place = pointer.place;
  if ((mask & spv::MemoryAccessVolatileMask) != 0)
    place.access = place.access | Access::ordered | Access::coherent;
  if ((mask & spv::MemoryAccessNontemporalMask) != 0) place.access = place.access | Access::streaming;
  if ((mask & spv::MemoryAccessNonPrivatePointerMask) != 0) place.access = place.access | Access::coherent;
  if ((mask & spv::MemoryAccessAlignedMask) != 0) {
    const uint32_t align = r.in[index++];
    r.require(std::has_single_bit(align), "its alignment is not a power of two");
    place.align = std::max(place.align, std::min(align, kMaxAlign));
  }
  // Their scopes: coherent accesses serve the widest.
  index += (mask & spv::MemoryAccessMakePointerAvailableMask) != 0;
  index += (mask & spv::MemoryAccessMakePointerVisibleMask) != 0;
  return index;
}

bool read_memory(Reader& r) {
  switch (r.in.opcode) {
    case spv::OpLoad: {
      Pointer source = r.pointer(0, r.result_type());
      apply_memory_operands(r, 1, source);
      r.define(load(r, r.result_type(), source));
      break;
    }
    case spv::OpStore: read_store(r); break;
    case spv::OpAccessChain:
    case spv::OpInBoundsAccessChain: access_chain(r, false, false); break;
    case spv::OpPtrAccessChain:
    case spv::OpInBoundsPtrAccessChain: access_chain(r, false, true); break;
    case spv::OpUntypedAccessChainKHR:
    case spv::OpUntypedInBoundsAccessChainKHR: access_chain(r, true, false); break;
    case spv::OpUntypedPtrAccessChainKHR:
    case spv::OpUntypedInBoundsPtrAccessChainKHR: access_chain(r, true, true); break;
    case spv::OpVariable:
      r.require(r.in[0] == spv::StorageClassFunction, "only Function variables stand in a function");
      r.define(variable_pointer(r, r.in));
      break;
    case spv::OpCopyMemory: read_copy(r, false); break;
    case spv::OpCopyMemorySized: read_copy(r, true); break;
    case spv::OpArrayLength: array_length(r, r.pointer(0), r.in[1]); break;
    case spv::OpUntypedArrayLengthKHR: array_length(r, retyped_operand(r), r.in[2]); break;
    case spv::OpPtrEqual:
    case spv::OpPtrNotEqual:
    case spv::OpPtrDiff: compare_pointers(r); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::spirv
