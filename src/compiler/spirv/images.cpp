// Images and samplers.
#include "compiler/spirv/reader.h"

namespace tessera::spirv {
namespace {

using ir::Dimensionality;

// An image operand, with what its type says.
struct Image {
  Value handle;
  Value sampler;
  ir::Access access;
  Dimensionality dimensionality;
  // Of a position in one layer, or of a direction in a cube.
  uint32_t axes;
  bool arrayed;
  uint32_t format;
  Scalar texel;
  bool is_signed;

  // A cube's face and layer are one coordinate, except when it is sampled.
  uint32_t texel_coordinates() const { return axes + (arrayed && dimensionality != Dimensionality::cube); }
};

Image describe(const Reader& r, const Type& type, ValueSpan leaves, const Place& place) {
  r.require(type.kind == Kind::image || type.kind == Kind::sampled_image, "its operand is not an image");
  const Type& image = type.kind == Kind::image ? type : *type.element;
  const Instruction& declaration = image.declaration;
  auto of_shape = [&](Dimensionality dimensionality, uint32_t axes) {
    const Scalar sampled = image.element->ir.scalar;
    const Scalar texel = ir::is_float(sampled) ? Scalar::f32 : sampled == Scalar::i64 ? sampled : Scalar::i32;
    return Image{leaves.front(), leaves.back(), load_access({ir::Space::global, place.access}),
                 dimensionality, axes,          declaration[3] != 0,
                 declaration[6], texel,         image.element->is_signed};
  };
  switch (declaration[1]) {
    case spv::Dim1D: return of_shape(Dimensionality::one, 1);
    case spv::Dim2D: return of_shape(Dimensionality::two, 2);
    case spv::Dim3D: return of_shape(Dimensionality::three, 3);
    case spv::DimCube: return of_shape(Dimensionality::cube, 3);
    case spv::DimBuffer: return of_shape(Dimensionality::buffer, 1);
    default: declaration.unsupported("Dim", declaration[1]);
  }
}

Image image_operand(Reader& r) {
  const Object object = r.operand(0);
  return describe(r, *object.type, object.leaves, object.place);
}

// The first `count` components of an operand, as 32 bits each.
Leaves coordinates(Reader& r, uint32_t index, Class expected, uint32_t count) {
  const Leaves given = r.components(index, expected);
  r.require(given.size() >= count, "an operand has too few components");
  const Leaves values = r.copy(given.first(count));
  for (Value& value : values) {
    value = expected == Class::floating ? r.b.f2f(Scalar::f32, value) : r.b.i2i(Scalar::i32, value);
  }
  return values;
}

// The index of each Image Operand that is present, or 0.
struct ImageOperands {
  uint32_t level = 0;
  uint32_t gradients = 0;
  uint32_t offset = 0;
  uint32_t four_offsets = 0;
};

ImageOperands image_operands(const Reader& r, uint32_t index, Image& image) {
  ImageOperands operands;
  if (index >= r.in.size()) return operands;
  uint32_t mask = r.in[index++];
  auto take = [&](uint32_t bit, uint32_t words) {
    if ((mask & bit) == 0) return 0u;
    mask &= ~bit;
    index += words;
    return index - words;
  };
  operands.level = take(spv::ImageOperandsLodMask, 1);
  operands.gradients = take(spv::ImageOperandsGradMask, 2);
  operands.offset = take(spv::ImageOperandsConstOffsetMask | spv::ImageOperandsOffsetMask, 1);
  operands.four_offsets = take(spv::ImageOperandsConstOffsetsMask, 1);
  // No image has several samples, so a multisampled type can only be given a null descriptor.
  take(spv::ImageOperandsSampleMask, 1);
  take(spv::ImageOperandsMakeTexelAvailableMask | spv::ImageOperandsMakeTexelVisibleMask, 1);
  take(spv::ImageOperandsNontemporalMask, 0);
  if (take(spv::ImageOperandsNonPrivateTexelMask, 0) != 0) image.access = ir::Access::coherent;
  if (take(spv::ImageOperandsVolatileTexelMask, 0) != 0)
    image.access = ir::Access::coherent | ir::Access::ordered;
  if (take(spv::ImageOperandsSignExtendMask, 0) != 0) image.is_signed = true;
  if (take(spv::ImageOperandsZeroExtendMask, 0) != 0) image.is_signed = false;
  r.require(mask == 0, "an image operand is not supported");
  return operands;
}

Value resize(ir::Builder& b, Value value, Scalar to, bool is_signed) {
  return b.alu(ir::is_float(to) ? Op::f2f : is_signed ? Op::i2i : Op::u2u, {value}, to);
}

Class texel_class(const Image& image) {
  return image.texel == Scalar::f32 ? Class::floating : Class::integer;
}

void define_texel(Reader& r, const Image& image, FunctionRef<Value(uint32_t)> component) {
  const Type& type = r.result_type();
  r.require(type.is_scalar_or_vector() && belongs_to(type.ir.scalar, texel_class(image)),
            "the result type is wrong");
  r.define_each([&](uint32_t i) { return resize(r.b, component(i), type.ir.scalar, image.is_signed); });
}

void read_or_write(Reader& r, bool writes) {
  ir::Builder& b = r.b;
  Image image = image_operand(r);
  const ImageOperands operands = image_operands(r, writes ? 3 : 2, image);
  const Leaves position = coordinates(r, 1, Class::integer, image.texel_coordinates());
  if (operands.offset != 0) {
    const Leaves offset = coordinates(r, operands.offset, Class::integer, image.axes);
    for (size_t i = 0; i < offset.size(); ++i) position[i] = b.iadd(position[i], offset[i]);
  }
  Value level = operands.level != 0 ? r.word(operands.level) : b.i32(0);
  if (!writes) {
    Value texel = b.image_load({image.texel, 4}, image.handle, b.vec(position), level, image.dimensionality,
                               image.arrayed, image.format, image.is_signed, image.access);
    return define_texel(r, image, [&](uint32_t i) { return b.extract(texel, i); });
  }
  const Leaves given = r.components(2, texel_class(image));
  Values texel(4, b.constant(image.texel, 0));
  for (size_t i = 0; i < given.size(); ++i) texel[i] = resize(b, given[i], image.texel, image.is_signed);
  Value coordinate = b.vec(position);
  b.image_store(image.handle, coordinate, level, b.vec(texel), image.dimensionality, image.arrayed,
                image.format, image.is_signed, store_access({ir::Space::global, image.access}));
}

// Each component comes from a gather of its own, as the texel at the offset itself.
void gather_at_four_offsets(Reader& r, const Image& image, uint32_t operand,
                            FunctionRef<Value(Value)> gather) {
  const Object offsets = r.operand(operand);
  r.require(offsets.type->kind == Kind::array && offsets.type->count == 4 &&
                offsets.type->element->ir == ir::Type(Scalar::i32, 2),
            "ConstOffsets is not four pairs of integers");
  define_texel(r, image,
               [&](uint32_t i) { return r.b.extract(gather(r.b.vec(offsets.leaves.subspan(2 * i, 2))), 3); });
}

void sample(Reader& r, bool gathers, bool compares, bool projects) {
  ir::Builder& b = r.b;
  r.require(r.operand(0).type->kind == Kind::sampled_image, "its operand is not a sampled image");
  Image image = image_operand(r);
  r.require(image.dimensionality != Dimensionality::buffer &&
                (!gathers || image.axes == 2 || image.dimensionality == Dimensionality::cube),
            "an image of this kind cannot be sampled so");
  const ImageOperands operands = image_operands(r, gathers || compares ? 3 : 2, image);
  r.require(gathers || operands.level != 0 || operands.gradients != 0, "it has neither Lod nor Grad");
  auto floats = [&](uint32_t index, uint32_t count) {
    return b.vec(coordinates(r, index, Class::floating, count));
  };
  Value unused = b.undef(Scalar::f32);
  Value reference = compares ? floats(2, 1) : unused;
  Leaves position = coordinates(r, 1, Class::floating, image.axes + image.arrayed + projects);
  if (projects) {
    Value divisor = position.back();
    position = position.first(position.size() - 1);
    for (Value& value : position) value = b.fdiv(value, divisor);
    if (compares) reference = b.fdiv(reference, divisor);
  }
  Value coordinate = b.vec(position);
  Value level = operands.level != 0 ? floats(operands.level, 1) : b.f32(0);
  Value gradient_x = operands.gradients != 0 ? floats(operands.gradients, image.axes) : unused;
  Value gradient_y = operands.gradients != 0 ? floats(operands.gradients + 1, image.axes) : unused;
  const auto sampling = gathers                   ? ir::Sampling::gather
                        : operands.gradients != 0 ? ir::Sampling::gradient
                                                  : ir::Sampling::level;
  const uint32_t component = gathers && !compares ? r.constant(r.in[2]) : 0;
  r.require(component < 4, "there is no such component");
  auto sample_at = [&](Value offset) {
    return b.image_sample({image.texel, 4}, image.handle, image.sampler, coordinate, level, gradient_x,
                          gradient_y, offset, reference, image.dimensionality, image.arrayed, image.format,
                          image.is_signed, sampling, component, compares);
  };
  if (operands.four_offsets != 0 && gathers && image.axes == 2)
    return gather_at_four_offsets(r, image, operands.four_offsets, sample_at);
  Value texel =
      sample_at(operands.offset != 0 ? b.vec(coordinates(r, operands.offset, Class::integer, image.axes))
                                     : b.splat(b.i32(0), image.axes));
  define_texel(r, image, [&](uint32_t i) { return b.extract(texel, i); });
}

void query_size(Reader& r, Value level) {
  const Image image = image_operand(r);
  const uint32_t count = (image.dimensionality == Dimensionality::cube ? 2 : image.axes) + image.arrayed;
  define_whole(r, r.b.image_size({Scalar::i32, count}, image.handle, level, image.dimensionality,
                                 image.arrayed, image.format));
}

void texel_pointer(Reader& r) {
  ir::Builder& b = r.b;
  const Pointer variable = r.pointer(0);
  const Object loaded = load(r, *variable.pointee, variable);
  const Image image = describe(r, *loaded.type, loaded.leaves, loaded.place);
  r.require(r.result_type().storage == spv::StorageClassImage && loaded.type->kind == Kind::image,
            "it does not lead from an image to a texel");
  Value position = b.vec(coordinates(r, 1, Class::integer, image.texel_coordinates()));
  const ir::Address address = {
      b.image_base(image.handle),
      b.image_texel_offset(image.handle, position, 0, image.dimensionality, image.arrayed, image.format),
      b.image_limit(image.handle), b.boolean(true)};
  r.define(Pointer{loaded.type->element, address, {.space = ir::Space::global}});
}

void combine(Reader& r) {
  const Object image = r.operand(0);
  const Object sampler = r.operand(1);
  r.require(image.type->kind == Kind::image && sampler.type->kind == Kind::sampler,
            "an operand has the wrong type");
  r.define(ValueSpan{image[0], sampler[0]});
}

}  // namespace

bool read_image(Reader& r) {
  switch (r.in.opcode) {
    case spv::OpSampledImage: combine(r); break;
    case spv::OpImage: r.define(image_operand(r).handle); break;
    case spv::OpImageFetch:
    case spv::OpImageRead: read_or_write(r, false); break;
    case spv::OpImageWrite: read_or_write(r, true); break;
    case spv::OpImageSampleExplicitLod: sample(r, false, false, false); break;
    case spv::OpImageSampleDrefExplicitLod: sample(r, false, true, false); break;
    case spv::OpImageSampleProjExplicitLod: sample(r, false, false, true); break;
    case spv::OpImageSampleProjDrefExplicitLod: sample(r, false, true, true); break;
    case spv::OpImageGather: sample(r, true, false, false); break;
    case spv::OpImageDrefGather: sample(r, true, true, false); break;
    case spv::OpImageQuerySize: query_size(r, r.b.i32(0)); break;
    case spv::OpImageQuerySizeLod: query_size(r, r.word(1)); break;
    case spv::OpImageQueryLevels: r.define(r.b.image_levels(image_operand(r).handle)); break;
    case spv::OpImageQuerySamples: r.define(r.b.umin(r.b.image_levels(image_operand(r).handle), 1)); break;
    case spv::OpImageTexelPointer: texel_pointer(r); break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::spirv
