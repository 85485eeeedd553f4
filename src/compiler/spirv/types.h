// SPIR-V's types, each with its layout in memory and its flattening into IR values.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/type.h"
#include "compiler/spirv/module.h"
#include "util/function_ref.h"

namespace tessera::spirv {

enum class Kind : uint8_t {
  void_,
  scalar,
  vector,
  matrix,
  array,
  structure,
  cmat,
  pointer,
  function,
  image,
  sampler,
  sampled_image,
  tensor_layout,
  tensor_view,
};

// How the matrices under a struct member are stored. A stride of 0 means packed columns.
struct MatrixLayout {
  uint32_t stride = 0;
  bool row_major = false;

  bool operator==(const MatrixLayout&) const = default;
};

struct Type;

struct Member {
  const Type* type = nullptr;
  uint32_t offset = 0;
  uint32_t first_leaf = 0;
  MatrixLayout matrix;
  ir::Access access = ir::Access::none;
};

// A type has one layout: what its decorations say, and where it has none, the tightest aligned one.
struct Type {
  Kind kind = Kind::void_;
  // The instruction that declares it, for the operands of images and tensors.
  Instruction declaration;
  // Of a scalar, a vector, a matrix or a cooperative matrix.
  ir::Type ir;
  bool is_signed = false;

  // The component, column, element, pointee, return type or image. An untyped pointer points to void.
  const Type* element = nullptr;
  // Of components, columns, elements (0 in a run-time array), members or tensor dimensions.
  uint32_t count = 0;
  // Or a function's parameters.
  std::vector<Member> members;
  uint32_t storage = 0;

  // These two stop growing at 2^32 - 1.
  uint32_t size = 0;
  // How many IR values an object is: scalars and cooperative matrices.
  uint32_t leaves = 0;
  uint32_t align = 1;
  // The size of its widest number.
  uint32_t scalar_align = 1;
  // Between an array's elements, or those that a pointer steps over.
  uint32_t stride = 0;
  uint32_t depth = 0;
  // Equal in types that differ at most in signedness and layout.
  uint32_t shape = 0;
  // Whether all its leaves are numbers or booleans.
  bool is_plain = false;

  bool is_scalar_or_vector() const { return kind == Kind::scalar || kind == Kind::vector; }
  bool is_composite() const { return kind >= Kind::vector && kind <= Kind::structure; }
  bool is_physical_pointer() const {
    return kind == Kind::pointer && storage == spv::StorageClassPhysicalStorageBuffer;
  }
  bool is_untyped_pointer() const { return kind == Kind::pointer && element && element->kind == Kind::void_; }
  // A composite's parts.
  const Type& part(uint32_t index) const { return kind == Kind::structure ? *members[index].type : *element; }
  uint32_t first_leaf(uint32_t index) const {
    return kind == Kind::structure ? members[index].first_leaf : index * element->leaves;
  }
};

// What is left of an alignment after a step of this many bytes.
constexpr uint32_t align_after(uint32_t align, uint64_t step) {
  return step % align == 0 ? align : static_cast<uint32_t>(step & -step);
}

void for_each_leaf(const Type& type, FunctionRef<void(ir::Type)> visit);

// What NonWritable, Coherent and Volatile say about the accesses under them.
ir::Access decorated_access(const Decorations& decorations);

}  // namespace tessera::spirv
