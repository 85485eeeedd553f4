// Constants, and the instructions that only rearrange leaves.
#include <algorithm>

#include "compiler/spirv/reader.h"

namespace tessera::spirv {
namespace {

Object filled_object(Reader& r, const Type& type, FunctionRef<Value(ir::Type)> leaf_of) {
  if (stays_in_memory(type)) {
    // Reading past a limit gives zeros.
    const ir::Address nothing = {r.b.i64(0), r.b.i32(0), r.b.i32(0)};
    const Place place = {.space = ir::Space::global, .access = ir::Access::read_only};
    Object object = r.object_of(type, {&type, nothing, place});
    object.in_memory = &type;
    return object;
  }
  const Leaves leaves = r.allocate(type.leaves);
  size_t next = 0;
  for_each_leaf(type, [&](ir::Type leaf) { leaves[next++] = leaf_of(leaf); });
  return {&type, leaves, default_place(r, type)};
}

void define_scalar_constant(Reader& r, uint64_t bits) {
  const Type& type = r.result_type();
  r.require(type.kind == Kind::scalar, "its type is not a scalar");
  if (const auto id = r.module.decorations(r.in.result).find(spv::DecorationSpecId)) {
    for (const Specialization& specialization : r.options.specializations) {
      if (specialization.id == *id) bits = specialization.bits;
    }
  }
  r.define(r.b.constant(type.ir.scalar, type.ir == Scalar::boolean ? bits != 0 : bits));
}

void construct(Reader& r, bool replicates) {
  const Type& type = r.result_type();
  if (type.kind == Kind::cmat) return r.define(r.b.cmat_construct(type.ir, r.flat(0, *type.element)[0]));
  r.require(type.is_composite(), "its type is not a composite");
  const Leaves leaves = r.allocate(type.leaves);
  const uint32_t count = replicates ? type.count : r.in.size();
  r.require(type.kind == Kind::vector || count == type.count, "it has the wrong number of constituents");
  size_t filled = 0;
  for (uint32_t i = 0; i < count && !leaves.empty(); ++i) {
    const uint32_t index = replicates ? 0 : i;
    const Leaves part =
        type.kind == Kind::vector ? r.components(index, Class::any) : r.flat(index, type.part(i));
    r.require(filled + part.size() <= leaves.size(), "it has too many constituents");
    std::ranges::copy(part, &leaves[0] + filled);
    filled += part.size();
  }
  r.define(leaves.first(filled));
}

// The part that literal indices choose. They stop at a cooperative matrix, leaving one over.
struct Selection {
  const Type* type;
  uint32_t first_leaf = 0;
  Value cmat_index = nullptr;
};

Selection select_part(Reader& r, const Type& whole, uint32_t first_index) {
  Selection selection{&whole};
  for (uint32_t i = first_index; i < r.in.size(); ++i) {
    const Type& type = *selection.type;
    if (type.kind == Kind::cmat) {
      selection = {type.element, selection.first_leaf, r.b.i32(r.in[i])};
      continue;
    }
    r.require(type.is_composite() && r.in[i] < type.count, "an index is out of range");
    selection = {&type.part(r.in[i]), selection.first_leaf + type.first_leaf(r.in[i])};
  }
  return selection;
}

void extract(Reader& r) {
  const Object whole = r.operand(0);
  const Selection part = select_part(r, *whole.type, 1);
  r.require_shape(*part.type, r.result_type());
  if (whole.in_memory != nullptr) {
    Pointer pointer = r.pointer_of(whole);
    for (uint32_t i = 1; i < r.in.size(); ++i) pointer = part_of(r, pointer, r.b.i32(r.in[i]));
    return r.define(load(r, r.result_type(), pointer));
  }
  if (part.cmat_index != nullptr) {
    return r.define(r.b.cmat_extract(part.type->ir, whole[part.first_leaf], part.cmat_index));
  }
  r.define(flatten(r, whole).subspan(part.first_leaf, part.type->leaves));
}

void insert(Reader& r) {
  const Leaves leaves = r.copy(r.flat(1, r.result_type()));
  const Selection part = select_part(r, r.result_type(), 2);
  const Leaves value = r.flat(0, *part.type);
  if (part.cmat_index != nullptr) {
    leaves[part.first_leaf] = r.b.cmat_insert(leaves[part.first_leaf], part.cmat_index, value[0]);
  } else {
    std::ranges::copy(value, leaves.begin() + part.first_leaf);
  }
  r.define(leaves);
}

void shuffle(Reader& r) {
  const Leaves first = r.components(0, Class::any);
  const Leaves second = r.components(1, Class::any);
  r.define_each([&](uint32_t i) {
    const uint32_t index = r.in[2 + i];
    if (index == UINT32_MAX) return r.b.undef(first[0]->type);
    r.require(index < first.size() + second.size(), "a component is out of range");
    return index < first.size() ? first[index] : second[index - first.size()];
  });
}

void extract_dynamic(Reader& r) {
  const Leaves vector = r.components(0, Class::any);
  Value index = r.word(1);
  Value value = vector[0];
  for (uint32_t i = 1; i < vector.size(); ++i) value = r.b.select(r.b.ieq(index, i), vector[i], value);
  r.define(value);
}

void insert_dynamic(Reader& r) {
  const Type& type = r.result_type();
  r.require(type.kind == Kind::vector, "its type is not a vector");
  const Leaves vector = r.flat(0, type);
  Value value = r.flat(1, *type.element)[0];
  Value index = r.word(2);
  r.define_each([&](uint32_t i) { return r.b.select(r.b.ieq(index, i), value, vector[i]); });
}

void select(Reader& r) {
  const Type& type = r.result_type();
  const Leaves condition = r.components(0, Class::boolean);
  r.require(condition.size() == 1 || condition.size() == type.leaves, "the condition has the wrong size");
  const Leaves x = r.flat(1, type);
  const Leaves y = r.flat(2, type);
  r.define_each([&](uint32_t i) { return r.b.select(condition[i % condition.size()], x[i], y[i]); });
}

// The builder folds these as it would in a function.
void specialize(Reader& r) {
  r.in.opcode = r.in[0];
  r.in.operands = r.in.operands.subspan(1);
  r.require(r.in.opcode == spv::OpCooperativeMatrixLengthKHR ? read_cooperative(r)
                                                             : read_arithmetic(r) || read_composite(r),
            "it cannot be a specialization constant");
}

}  // namespace

Object null_object(Reader& r, const Type& type) {
  return filled_object(r, type, [&](ir::Type leaf) {
    Value zero = r.b.constant(leaf.scalar, 0);
    return leaf.is_cmat() ? r.b.cmat_construct(leaf, zero) : zero;
  });
}

bool read_constant(Reader& r) {
  const Instruction& in = r.in;
  switch (in.opcode) {
    case spv::OpConstantTrue:
    case spv::OpSpecConstantTrue: define_scalar_constant(r, 1); break;
    case spv::OpConstantFalse:
    case spv::OpSpecConstantFalse: define_scalar_constant(r, 0); break;
    case spv::OpConstant:
    case spv::OpSpecConstant:
      define_scalar_constant(r, in[0] | (r.result_type().size == 8 ? uint64_t{in[1]} << 32 : 0));
      break;
    case spv::OpConstantComposite:
    case spv::OpSpecConstantComposite: construct(r, false); break;
    case spv::OpConstantCompositeReplicateEXT:
    case spv::OpSpecConstantCompositeReplicateEXT: construct(r, true); break;
    case spv::OpConstantNull: r.define(null_object(r, r.result_type())); break;
    case spv::OpSpecConstantOp: specialize(r); break;
    case spv::OpUndef: return read_composite(r);
    default: return false;
  }
  return true;
}

bool read_composite(Reader& r) {
  switch (r.in.opcode) {
    case spv::OpUndef:
      r.define(filled_object(r, r.result_type(), [&](ir::Type leaf) { return r.b.undef(leaf); }));
      break;
    case spv::OpCopyObject:
    case spv::OpCopyLogical:
    case spv::OpExpectKHR: r.define(r.operand(0)); break;
    case spv::OpCompositeConstruct: construct(r, false); break;
    case spv::OpCompositeConstructReplicateEXT: construct(r, true); break;
    case spv::OpCompositeExtract: extract(r); break;
    case spv::OpCompositeInsert: insert(r); break;
    case spv::OpVectorShuffle: shuffle(r); break;
    case spv::OpVectorExtractDynamic: extract_dynamic(r); break;
    case spv::OpVectorInsertDynamic: insert_dynamic(r); break;
    case spv::OpSelect: select(r); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::spirv
