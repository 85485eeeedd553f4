// SPV_KHR_cooperative_matrix, SPV_NV_cooperative_matrix2 and SPV_NV_tensor_addressing.
#include <algorithm>

#include "compiler/spirv/reader.h"
#include "util/bits.h"

namespace tessera::spirv {
namespace {

// The leaves of a tensor layout and of a view: each field has a word for each dimension, but the last.
enum LayoutField : uint8_t { kBlockSize, kDimension, kStride, kOrigin, kSpan, kClampValue };
enum ViewField : uint8_t { kViewDimension, kViewStride, kClip };

Leaves field(const Object& tensor, uint32_t index) {
  const uint32_t dimensions = tensor.type->count;
  const uint32_t last = tensor.type->kind == Kind::tensor_layout ? uint32_t{kClampValue} : uint32_t{kClip};
  return tensor.leaves.subspan(index * dimensions, index == last ? std::dynamic_extent : dimensions);
}

Object operand_of_kind(Reader& r, uint32_t index, Kind kind) {
  const Object object = r.operand(index);
  r.require(object.type->kind == kind, "an operand has the wrong type");
  return object;
}

Value matrix_at(Reader& r, uint32_t index) { return operand_of_kind(r, index, Kind::cmat)[0]; }

const Type& result_of_kind(const Reader& r, Kind kind) {
  r.require(r.result_type().kind == kind, "the result type is wrong");
  return r.result_type();
}

void create_tensor(Reader& r, Kind kind) {
  const Object tensor = null_object(r, result_of_kind(r, kind));
  if (kind == Kind::tensor_layout) {
    std::ranges::fill(field(tensor, kBlockSize), r.b.i32(1));
  } else {
    field(tensor, kClip)[1] = field(tensor, kClip)[3] = r.b.i32(UINT32_MAX);
  }
  r.define(tensor);
}

// A copy of operand 0, with the other operands in one field.
Object with_field(Reader& r, Kind kind, uint32_t index) {
  Object tensor = operand_of_kind(r, 0, kind);
  tensor.leaves = r.copy(tensor.leaves);
  const Leaves words = field(tensor, index);
  for (uint32_t i = 0; i < words.size(); ++i) words[i] = r.word(1 + i);
  return tensor;
}

void pack_strides(ir::Builder& b, Leaves strides, FunctionRef<Value(size_t)> extent) {
  strides.back() = b.i32(1);
  for (size_t i = strides.size() - 1; i > 0; --i) strides[i - 1] = b.imul(strides[i], extent(i));
}

void set_layout_dimensions(Reader& r) {
  ir::Builder& b = r.b;
  const Object layout = with_field(r, Kind::tensor_layout, kDimension);
  std::ranges::copy(field(layout, kDimension), field(layout, kSpan).begin());
  std::ranges::fill(field(layout, kOrigin), b.i32(0));
  pack_strides(b, field(layout, kStride), [&](size_t i) {
    Value block = field(layout, kBlockSize)[i];
    return b.udiv(b.iadd(field(layout, kDimension)[i], b.isub(block, 1)), block);
  });
  r.define(layout);
}

void set_view_dimensions(Reader& r) {
  const Object view = with_field(r, Kind::tensor_view, kViewDimension);
  pack_strides(r.b, field(view, kViewStride), [&](size_t i) { return field(view, kViewDimension)[i]; });
  r.define(view);
}

void slice(Reader& r) {
  Object layout = operand_of_kind(r, 0, Kind::tensor_layout);
  layout.leaves = r.copy(layout.leaves);
  for (uint32_t i = 0; i < layout.type->count; ++i) {
    Value& origin = field(layout, kOrigin)[i];
    origin = r.b.iadd(origin, r.word(1 + 2 * i));
    field(layout, kSpan)[i] = r.word(2 + 2 * i);
  }
  r.define(layout);
}

Pointer matrix_memory(Reader& r) {
  const Pointer pointer = r.pointer(0);
  const ir::Space space = pointer.place.space;
  r.require((space == ir::Space::global || space == ir::Space::shared) && pointer.place.descriptors == 0,
            "it does not point into a buffer or shared memory");
  return pointer;
}

void load_or_store(Reader& r, bool stores) {
  Pointer pointer = matrix_memory(r);
  const uint32_t first = stores ? 2 : 1;
  const uint32_t layout = r.constant(r.in[first]);
  r.require(layout <= spv::CooperativeMatrixLayoutColumnMajorKHR, "its memory layout is not supported");
  const auto major = layout == spv::CooperativeMatrixLayoutRowMajorKHR ? ir::Major::row : ir::Major::column;
  const Type* unit = pointer.pointee;
  while (unit->kind == Kind::array) unit = unit->element;
  const bool counts_bytes = unit->kind == Kind::void_;
  r.require(counts_bytes || unit->is_scalar_or_vector(), "it does not point to scalars or vectors");
  Value stride = r.b.imul(r.word(first + 1), counts_bytes ? 1 : unit->size);
  apply_memory_operands(r, first + 2, pointer);
  const Place& place = pointer.place;
  const uint32_t align = std::max(place.align, unit->scalar_align);
  if (stores) {
    require_writable(r, pointer);
    r.b.cmat_store(pointer.address, stride, matrix_at(r, 1), major, place.space, align, store_access(place));
  } else {
    const ir::Type type = result_of_kind(r, Kind::cmat).ir;
    r.define(r.b.cmat_load(type, pointer.address, stride, major, place.space, align, load_access(place)));
  }
}

void multiply_add(Reader& r) {
  const ir::Type result = result_of_kind(r, Kind::cmat).ir;
  Value a = matrix_at(r, 0), b = matrix_at(r, 1), c = matrix_at(r, 2);
  r.require(a->type.use == ir::Use::a && b->type.use == ir::Use::b && c->type.use == ir::Use::accumulator,
            "a matrix has the wrong use");
  r.require(a->type.columns == b->type.rows && a->type.rows == result.rows &&
                b->type.columns == result.columns && c->type.with(result.scalar) == result &&
                a->type.scope == result.scope && b->type.scope == result.scope,
            "the matrices' shapes do not multiply");
  const uint32_t flags = r.in.size() > 3 ? r.in[3] : 0;
  constexpr uint32_t kSaturates = spv::CooperativeMatrixOperandsSaturatingAccumulationKHRMask;
  set_float_mode(r, result.scalar);
  r.define(r.b.cmat_muladd(result, a, b, c, static_cast<ir::Signed>(flags % kSaturates),
                           (flags & kSaturates) != 0));
}

// Fills a callback's region with a call. `arguments` adds the region's parameters.
void define_with_callback(Reader& r, Value instr, Id function,
                          FunctionRef<std::vector<Object>(const Type& signature)> arguments) {
  const Type& signature = function_type(r, function);
  r.in_region(instr->region(), [&] {
    const Object element = call(r, function, arguments(signature));
    r.require(element.type->ir == instr->type.scalar, "the function does not return an element");
    r.b.break_(instr, element.leaves);
  });
  r.define(instr);
}

// The function's next argument: new parameters of the region, which must be scalars of this type.
void add_parameter(Reader& r, Value instr, const Type& signature, std::vector<Object>& arguments,
                   Scalar scalar, uint32_t count = 1) {
  r.require(arguments.size() < signature.count, "the function has too few parameters");
  const Type& type = *signature.members[arguments.size()].type;
  r.require(type.leaves == count, "a parameter of the function has the wrong type");
  for_each_leaf(type, [&](ir::Type leaf) {
    r.require(leaf == scalar, "a parameter of the function has the wrong type");
  });
  const Leaves leaves = r.allocate(count);
  for (Value& leaf : leaves) leaf = r.shader.add_param(instr, scalar);
  arguments.push_back({&type, leaves});
}

void reduce(Reader& r) {
  const ir::Type result = result_of_kind(r, Kind::cmat).ir;
  Value matrix = matrix_at(r, 0);
  const ir::Type source = matrix->type;
  const uint32_t mask = r.in[1];
  const bool fits =
      mask == spv::CooperativeMatrixReduceRowMask      ? result.rows == source.rows
      : mask == spv::CooperativeMatrixReduceColumnMask ? result.columns == source.columns
      : mask == spv::CooperativeMatrixReduce2x2Mask
          ? result.rows * 2 == source.rows && result.columns * 2 == source.columns
          : mask == (spv::CooperativeMatrixReduceRowMask | spv::CooperativeMatrixReduceColumnMask);
  r.require(fits && result.scalar == source.scalar && result.scope == source.scope &&
                result.use == ir::Use::accumulator && source.use == result.use,
            "the result type does not fit the reduction");
  Value instr = r.b.cmat_reduce(result, matrix, static_cast<ir::Reduction>(mask));
  define_with_callback(r, instr, r.in[2], [&](const Type& signature) {
    std::vector<Object> arguments;
    for (unsigned i = 0; i < 2; ++i) add_parameter(r, instr, signature, arguments, source.scalar);
    return arguments;
  });
}

void per_element(Reader& r) {
  const ir::Type result = result_of_kind(r, Kind::cmat).ir;
  std::vector<Object> operands = {operand_of_kind(r, 0, Kind::cmat)};
  for (uint32_t i = 2; i < r.in.size(); ++i) operands.push_back(r.operand(i));
  Values matrices;
  for (const Object& operand : operands) {
    if (operand.type->kind != Kind::cmat) continue;
    r.require(operand.type->ir.with(result.scalar) == result, "the matrices' shapes differ");
    matrices.push_back(operand[0]);
  }
  Value instr = r.b.cmat_map(result, matrices);
  define_with_callback(r, instr, r.in[1], [&](const Type& signature) {
    std::vector<Object> arguments;
    for (unsigned i = 0; i < 2; ++i) add_parameter(r, instr, signature, arguments, Scalar::i32);
    for (const Object& operand : operands) {
      if (operand.type->kind == Kind::cmat) {
        add_parameter(r, instr, signature, arguments, operand.type->ir.scalar);
      } else {
        arguments.push_back(operand);
      }
    }
    return arguments;
  });
}

// Adds the view's operands, and gives the operation its view and permutation.
void add_view(Reader& r, const std::optional<Object>& view, uint32_t dimensions, ir::Operation& operation,
              Values& args) {
  Value unused = r.b.undef(Scalar::i32);
  if (!view) {
    args.insert(args.end(), {unused, unused, unused});
    return;
  }
  const Instruction& declaration = view->type->declaration;
  const uint32_t count = view->type->count;
  const bool reshapes = r.constant(declaration[1]) != 0;
  r.require(reshapes || count == dimensions, "the view and the layout differ in dimensions");
  uint32_t permutation = 0;
  uint32_t seen = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t dimension = std::min(r.constant(declaration[2 + i]), count);
    permutation |= dimension << 4 * i;
    seen |= 1u << dimension;
  }
  declaration.require(seen == low_mask(count), "it does not permute its dimensions");
  operation.set_view(reshapes ? ir::TensorView::reshaped : ir::TensorView::permuted);
  operation.set_permutation(permutation);
  for (uint32_t index : {kViewDimension, kViewStride})
    args.push_back(reshapes ? r.b.vec(field(*view, index)) : unused);
  args.push_back(r.b.vec(field(*view, kClip)));
}

const Type& block_pointer_type(Reader& r, Id decoder) {
  const Type& signature = function_type(r, decoder);
  r.require(signature.count == 3 && signature.members[0].type->is_physical_pointer() &&
                signature.members[0].type->element != nullptr,
            "the decode function does not take a physical pointer and two coordinates");
  return *signature.members[0].type;
}

void tensor_access(Reader& r, bool stores) {
  Pointer pointer = matrix_memory(r);
  Value matrix = matrix_at(r, 1);
  const Object layout = operand_of_kind(r, 2, Kind::tensor_layout);
  uint32_t next = apply_memory_operands(r, 3, pointer);
  const uint32_t mask = r.in[next++];
  constexpr uint32_t kView = spv::TensorAddressingOperandsTensorViewMask;
  constexpr uint32_t kDecodes = spv::TensorAddressingOperandsDecodeFuncMask;
  r.require((mask & ~(stores ? kView : kView | kDecodes)) == 0,
            "a tensor addressing operand is not supported");
  std::optional<Object> view;
  if ((mask & kView) != 0) view = operand_of_kind(r, next++, Kind::tensor_view);
  const Id decoder = (mask & kDecodes) != 0 ? r.in[next] : 0;
  const Place& place = pointer.place;
  if (stores) require_writable(r, pointer);

  ir::Operation operation{stores         ? Op::cmat_store_tensor
                          : decoder != 0 ? Op::cmat_load_blocks
                                         : Op::cmat_load_tensor};
  const uint32_t clamp_mode = r.constant(layout.type->declaration[1]);
  layout.type->declaration.require(clamp_mode <= spv::TensorClampModeRepeatMirrored,
                                   "there is no such clamp mode");
  operation.set_clamp_mode(static_cast<ir::ClampMode>(clamp_mode));
  operation.set_unit_size(ir::byte_size(matrix->type.scalar));
  operation.set_space(place.space);
  operation.set_align(place.align);
  operation.set_access(stores ? store_access(place) : load_access(place));
  const ir::Address& address = pointer.address;
  Values args = {address.base, address.offset, address.limit, address.enable};
  for (uint32_t index = kBlockSize; index <= kClampValue; ++index)
    args.push_back(r.b.vec(field(layout, index)));
  add_view(r, view, layout.type->count, operation, args);
  args.push_back(matrix);
  Value instr = r.b.emit(operation, stores ? ir::Type() : matrix->type, args);
  if (stores) return;
  if (decoder == 0) return r.define(instr);

  r.require(place.space == ir::Space::global, "blocks must be in a buffer");
  const Type& block_pointer = block_pointer_type(r, decoder);
  const Type& block = *block_pointer.element;
  instr->set_unit_size(align_up(block.size, block.scalar_align));
  define_with_callback(r, instr, decoder, [&](const Type& signature) {
    Pointer element = pointer;
    element.address.offset = r.shader.add_param(instr, Scalar::i32);
    element.place.align = align_after(place.align, instr->unit_size());
    std::vector<Object> arguments = {r.object_of(block_pointer, element)};
    for (unsigned i = 0; i < 2; ++i)
      add_parameter(r, instr, signature, arguments, Scalar::i32, layout.type->count);
    return arguments;
  });
}

// Transposes and conversions of use may change the element type too.
Op implied_conversion(const Type& from, const Type& to) {
  if (ir::is_float(from.ir.scalar))
    return ir::is_float(to.ir.scalar) ? Op::f2f : to.is_signed ? Op::f2i : Op::f2u;
  if (ir::is_float(to.ir.scalar)) return from.is_signed ? Op::i2f : Op::u2f;
  return from.is_signed ? Op::i2i : Op::u2u;
}

Value convert_elements(ir::Builder& b, Value matrix, Scalar element, Op conversion) {
  return matrix->type.scalar == element ? matrix
                                        : b.cmat_unary_op(matrix->type.with(element), matrix, conversion);
}

void convert_or_transpose(Reader& r, bool transposes) {
  const Type& result = result_of_kind(r, Kind::cmat);
  const Object source = operand_of_kind(r, 0, Kind::cmat);
  const Op conversion = implied_conversion(*source.type, result);
  if (!transposes) return r.define(convert_cmat(r, source[0], conversion));
  const ir::Type from = source.type->ir;
  r.require(from.rows == result.ir.columns && from.columns == result.ir.rows && from.scope == result.ir.scope,
            "the result type is wrong");
  r.define(r.b.cmat_transpose(result.ir, convert_elements(r.b, source[0], result.ir.scalar, conversion)));
}

}  // namespace

Value convert_cmat(Reader& r, Value matrix, Op conversion) {
  const ir::Type result = r.result_type().ir;
  const ir::Type from = matrix->type;
  r.require(from.rows == result.rows && from.columns == result.columns && from.scope == result.scope,
            "the matrices' shapes differ");
  matrix = convert_elements(r.b, matrix, result.scalar, conversion);
  return from.use == result.use ? matrix : r.b.cmat_change_use(result, matrix);
}

bool read_cooperative(Reader& r) {
  switch (r.in.opcode) {
    case spv::OpCooperativeMatrixLoadKHR: load_or_store(r, false); break;
    case spv::OpCooperativeMatrixStoreKHR: load_or_store(r, true); break;
    case spv::OpCooperativeMatrixMulAddKHR: multiply_add(r); break;
    case spv::OpCooperativeMatrixLengthKHR:
      r.require(r.type(r.in[0]).kind == Kind::cmat, "its operand is not a cooperative matrix type");
      r.define(r.b.cmat_length(r.b.undef(r.type(r.in[0]).ir)));
      break;
    case spv::OpCooperativeMatrixConvertNV: convert_or_transpose(r, false); break;
    case spv::OpCooperativeMatrixTransposeNV: convert_or_transpose(r, true); break;
    case spv::OpCooperativeMatrixReduceNV: reduce(r); break;
    case spv::OpCooperativeMatrixPerElementOpNV: per_element(r); break;
    case spv::OpCooperativeMatrixLoadTensorNV: tensor_access(r, false); break;
    case spv::OpCooperativeMatrixStoreTensorNV: tensor_access(r, true); break;
    case spv::OpCreateTensorLayoutNV: create_tensor(r, Kind::tensor_layout); break;
    case spv::OpTensorLayoutSetDimensionNV: set_layout_dimensions(r); break;
    case spv::OpTensorLayoutSliceNV: slice(r); break;
    case spv::OpTensorLayoutSetBlockSizeNV: r.define(with_field(r, Kind::tensor_layout, kBlockSize)); break;
    case spv::OpTensorLayoutSetStrideNV: r.define(with_field(r, Kind::tensor_layout, kStride)); break;
    case spv::OpTensorLayoutSetClampValueNV: r.define(with_field(r, Kind::tensor_layout, kClampValue)); break;
    case spv::OpCreateTensorViewNV: create_tensor(r, Kind::tensor_view); break;
    case spv::OpTensorViewSetDimensionNV: set_view_dimensions(r); break;
    case spv::OpTensorViewSetStrideNV: r.define(with_field(r, Kind::tensor_view, kViewStride)); break;
    case spv::OpTensorViewSetClipNV: r.define(with_field(r, Kind::tensor_view, kClip)); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::spirv
