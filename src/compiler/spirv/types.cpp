// Reads type declarations and lays the types out.
#include "compiler/spirv/types.h"

#include <algorithm>
#include <bit>

#include "compiler/size_limits.h"
#include "compiler/spirv/reader.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

uint32_t saturated(uint64_t value) { return static_cast<uint32_t>(std::min<uint64_t>(value, UINT32_MAX)); }

Type scalar_type(Scalar scalar, bool is_signed = false) {
  const uint32_t size = ir::byte_size(scalar);
  return {.kind = Kind::scalar,
          .ir = scalar,
          .is_signed = is_signed,
          .size = size,
          .leaves = 1,
          .align = size,
          .scalar_align = size,
          .is_plain = true};
}

Scalar integer_scalar(const Instruction& in) {
  in.require(in[0] == 8 || in[0] == 16 || in[0] == 32 || in[0] == 64, "this width is not supported");
  return ir::integer_of_size(in[0]);
}

Scalar float_scalar(const Instruction& in) {
  const uint32_t width = in[0];
  if (in.size() == 1 && width == 16) return Scalar::f16;
  if (in.size() == 1 && width == 32) return Scalar::f32;
  if (in.size() == 1 && width == 64) return Scalar::f64;
  if (in.size() == 2 && width == 16 && in[1] == spv::FPEncodingBFloat16KHR) return Scalar::bf16;
  if (in.size() == 2 && width == 8 && in[1] == spv::FPEncodingFloat8E4M3EXT) return Scalar::e4m3;
  if (in.size() == 2 && width == 8 && in[1] == spv::FPEncodingFloat8E5M2EXT) return Scalar::e5m2;
  in.fail("this width or encoding is not supported");
}

Type repeated(Kind kind, const Type& element, uint32_t count, uint32_t stride) {
  return {.kind = kind,
          .is_signed = element.is_signed,
          .element = &element,
          .count = count,
          .size = saturated(uint64_t{count} * stride),
          .leaves = saturated(uint64_t{count} * element.leaves),
          .align = element.align,
          .scalar_align = element.scalar_align,
          .stride = stride,
          .depth = element.depth + 1,
          .is_plain = element.is_plain};
}

Type vector_type(const Reader& r) {
  const Type& component = r.type(r.in[0]);
  r.require(component.kind == Kind::scalar && r.in[1] >= 2 && r.in[1] <= 4, "a vector has 2 to 4 scalars");
  Type type = repeated(Kind::vector, component, r.in[1], component.size);
  type.ir = ir::Type(component.ir.scalar, type.count);
  if (std::has_single_bit(type.size)) type.align = std::min(type.size, 16u);
  return type;
}

Type matrix_type(const Reader& r) {
  const Type& column = r.type(r.in[0]);
  r.require(column.kind == Kind::vector && ir::is_float(column.ir.scalar) && r.in[1] >= 2 && r.in[1] <= 4,
            "a matrix has 2 to 4 columns of floats");
  Type type = repeated(Kind::matrix, column, r.in[1], column.size);
  type.ir = ir::Type::matrix(column.ir.scalar, column.count, type.count);
  return type;
}

const Type& part_type(const Reader& r, uint32_t index) {
  const Type& type = r.type(r.in[index]);
  r.require(type.kind != Kind::void_ && type.kind != Kind::function, "no object has such a type");
  return type;
}

Type array_type(const Reader& r) {
  const Type& element = part_type(r, 0);
  const uint32_t count = r.in.opcode == spv::OpTypeArray ? r.constant(r.in[1]) : 0;
  r.require(count != 0 || r.in.opcode == spv::OpTypeRuntimeArray, "its length is 0");
  const uint32_t packed = saturated(align_up<uint64_t>(element.size, element.align));
  return repeated(Kind::array, element, count,
                  r.module.decorations(r.in.result).find(spv::DecorationArrayStride).value_or(packed));
}

uint64_t size_of(const Member& member) {
  const Type& type = *member.type;
  if (type.kind != Kind::matrix || member.matrix.stride == 0) return type.size;
  return uint64_t{member.matrix.stride} * (member.matrix.row_major ? type.ir.rows : type.ir.columns);
}

Type struct_type(const Reader& r) {
  Type type{.kind = Kind::structure, .count = r.in.size(), .is_plain = true};
  for (uint32_t i = 0; i < type.count; ++i) {
    const Type& part = part_type(r, i);
    const Decorations& decorations = r.module.decorations(r.in.result, i);
    const uint32_t packed = saturated(align_up<uint64_t>(type.size, part.align));
    const uint32_t matrix_stride = decorations.find(spv::DecorationMatrixStride).value_or(0);
    const Member member = {&part,
                           decorations.find(spv::DecorationOffset).value_or(packed),
                           type.leaves,
                           {matrix_stride, matrix_stride != 0 && decorations.has(spv::DecorationRowMajor)},
                           decorated_access(decorations)};
    type.members.push_back(member);
    type.size = std::max(type.size, saturated(member.offset + size_of(member)));
    type.leaves = saturated(uint64_t{type.leaves} + part.leaves);
    type.align = std::max(type.align, part.align);
    type.scalar_align = std::max(type.scalar_align, part.scalar_align);
    type.depth = std::max(type.depth, part.depth + 1);
    type.is_plain &= part.is_plain;
  }
  return type;
}

// A physical pointer is stored as its address, any other as its leaves.
Type pointer_type(uint32_t storage) {
  Type type{.kind = Kind::pointer, .storage = storage, .leaves = kPointerLeaves, .align = 8};
  type.size = type.is_physical_pointer() ? 8 : 16;
  return type;
}

Type function_type(const Reader& r) {
  Type type{.kind = Kind::function, .element = &r.type(r.in[0]), .count = r.in.size() - 1};
  for (uint32_t i = 1; i < r.in.size(); ++i) type.members.push_back({&part_type(r, i)});
  return type;
}

Type cmat_type(const Reader& r) {
  const Type& component = r.type(r.in[0]);
  const ir::Scope scope = r.scope(r.in[1]);
  const uint32_t rows = r.constant(r.in[2]);
  const uint32_t columns = r.constant(r.in[3]);
  const uint32_t use = r.constant(r.in[4]);
  r.require(component.kind == Kind::scalar && component.ir != Scalar::boolean,
            "its elements are not numbers");
  r.require(scope == ir::Scope::subgroup || scope == ir::Scope::workgroup, "its scope is not supported");
  r.require(use <= spv::CooperativeMatrixUseMatrixAccumulatorKHR, "there is no such use");
  if (std::min(rows, columns) == 0 || std::max(rows, columns) > kMaxMatrixDimension) {
    r.in.fail(concat(rows, 'x', columns, " is outside the limit of 1 to ", kMaxMatrixDimension, " a side"));
  }
  const ir::Type matrix =
      ir::Type::cmat(component.ir.scalar, scope, rows, columns, static_cast<ir::Use>(use));
  return {.kind = Kind::cmat,
          .ir = matrix,
          .is_signed = component.is_signed,
          .element = &component,
          .size = matrix.bytes(),
          .leaves = 1,
          .align = component.align};
}

// Handles and tensor descriptions are lists of words.
Type words_type(Kind kind, uint32_t leaves, const Type* element = nullptr, uint32_t count = 0) {
  return {.kind = kind, .element = element, .count = count, .size = 4 * leaves, .leaves = leaves, .align = 4};
}

// See cooperative.cpp for the words' meaning.
Type tensor_type(const Reader& r, Kind kind, uint32_t per_dimension, uint32_t others) {
  const uint32_t dimensions = r.constant(r.in[0]);
  r.require(dimensions >= 1 && dimensions <= kMaxTensorDimensions, "a tensor has 1 to 5 dimensions");
  return words_type(kind, dimensions * per_dimension + others, nullptr, dimensions);
}

const Type* type_of_kind(const Reader& r, uint32_t index, Kind kind) {
  const Type& type = r.type(r.in[index]);
  r.require(type.kind == kind, "its operand is the wrong kind of type");
  return &type;
}

std::optional<Type> declared_type(const Reader& r) {
  const Instruction& in = r.in;
  switch (in.opcode) {
    case spv::OpTypeVoid: return Type{};
    case spv::OpTypeBool: return scalar_type(Scalar::boolean);
    case spv::OpTypeInt: return scalar_type(integer_scalar(in), in[1] != 0);
    case spv::OpTypeFloat: return scalar_type(float_scalar(in));
    case spv::OpTypeVector: return vector_type(r);
    case spv::OpTypeMatrix: return matrix_type(r);
    case spv::OpTypeArray:
    case spv::OpTypeRuntimeArray: return array_type(r);
    case spv::OpTypeStruct: return struct_type(r);
    case spv::OpTypeFunction: return function_type(r);
    case spv::OpTypeCooperativeMatrixKHR: return cmat_type(r);
    case spv::OpTypeImage: return words_type(Kind::image, 1, type_of_kind(r, 0, Kind::scalar));
    case spv::OpTypeSampler: return words_type(Kind::sampler, 1);
    case spv::OpTypeSampledImage: return words_type(Kind::sampled_image, 2, type_of_kind(r, 0, Kind::image));
    case spv::OpTypeTensorLayoutNV: return tensor_type(r, Kind::tensor_layout, 5, 1);
    case spv::OpTypeTensorViewNV: return tensor_type(r, Kind::tensor_view, 2, 4);
    case spv::OpTypeForwardPointer:
      in.require(in[1] == spv::StorageClassPhysicalStorageBuffer, "only physical pointers can be forward");
      r.module.definition(in[0], in);
      return pointer_type(in[1]);
    case spv::OpTypePointer:
    case spv::OpTypeUntypedPointerKHR: {
      Type type = pointer_type(in[0]);
      type.element = in.opcode == spv::OpTypePointer ? &r.type(in[1]) : &r.void_type;
      type.stride = r.module.decorations(in.result).find(spv::DecorationArrayStride).value_or(0);
      return type;
    }
    default: return std::nullopt;
  }
}

uint32_t shape_of(Reader& r, const Type& type) {
  const ir::Type value = type.ir;
  std::vector<uint32_t> key = {static_cast<uint32_t>(type.kind),
                               static_cast<uint32_t>(value.scalar),
                               static_cast<uint32_t>(value.scope),
                               static_cast<uint32_t>(value.use),
                               value.rows,
                               value.columns,
                               type.count,
                               type.storage};
  if (type.element != nullptr && !type.is_physical_pointer()) key.push_back(type.element->shape);
  for (const Member& member : type.members) key.push_back(member.type->shape);
  return r.shapes.try_emplace(std::move(key), r.shapes.size()).first->second;
}

}  // namespace

bool read_type(Reader& r) {
  std::optional<Type> type = declared_type(r);
  if (!type) return false;
  if (type->depth > kMaxNesting) r.in.fail(concat("it nests deeper than the limit of ", kMaxNesting));
  type->declaration = r.in;
  type->shape = shape_of(r, *type);
  Type& declared = r.declare_type(r.in.opcode == spv::OpTypeForwardPointer ? r.in[0] : r.in.result);
  r.require(
      declared.declaration.position == 0 ||
          (declared.is_physical_pointer() && declared.element == nullptr && declared.shape == type->shape),
      "it contradicts a declaration");
  declared = std::move(*type);
  return true;
}

void for_each_leaf(const Type& type, FunctionRef<void(ir::Type)> visit) {
  if (type.leaves == 0) return;
  if (type.kind == Kind::scalar || type.kind == Kind::cmat) return visit(type.ir);
  if (type.is_composite()) {
    for (uint32_t i = 0; i < type.count; ++i) for_each_leaf(type.part(i), visit);
    return;
  }
  for (uint32_t i = 0; i < type.leaves; ++i) {
    visit(type.kind == Kind::pointer && i == 0 ? Scalar::i64 : Scalar::i32);
  }
}

ir::Access decorated_access(const Decorations& decorations) {
  using ir::Access;
  if (decorations.has(spv::DecorationVolatile)) return Access::coherent | Access::ordered;
  // A promise not to write through this name says nothing about the other names, or other workgroups.
  if (decorations.has(spv::DecorationCoherent) || decorations.has(spv::DecorationAliased))
    return Access::coherent;
  return decorations.has(spv::DecorationNonWritable) ? Access::read_only : Access::none;
}

}  // namespace tessera::spirv
