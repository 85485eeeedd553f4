#include "compiler/lower/images/lower_images.h"

#include "compiler/ir/walk.h"
#include "compiler/lower/images/sampling.h"
#include "compiler/lower/images/view.h"
#include "tessera/compiler.h"

namespace tessera::images {
namespace {

using namespace ir;

Scalar channel_type(Type texel) { return is_float(texel.scalar) ? Scalar::f32 : Scalar::i32; }

Value resize(Builder& b, Value value, Scalar to, bool is_signed) {
  if (is_float(to)) return b.f2f(to, value);
  return is_signed ? b.i2i(to, value) : b.u2u(to, value);
}

Value to_result(Builder& b, const Instr* instr, Values components) {
  components.resize(instr->type.components(), components.back());
  for (Value& component : components)
    component = resize(b, component, instr->type.scalar, instr->signed_texel());
  return b.vec(components);
}

// For an op with integer coordinates. Outside the image the access is not enabled.
TexelPlace locate(Builder& b, const View& view, const Instr* instr) {
  const Values coordinates = b.components(instr->arg(Role::coordinate));
  if (coordinates.size() < view.axes() + view.has_layers())
    throw CompileError("an image access has too few coordinates");
  Value index = instr->arg(Role::level)->is_undef() ? b.i32(0) : instr->arg(Role::level);
  const Level level = view.level(index);
  Value inside = index->equals(0) ? b.boolean(true) : b.ult(index, view.levels());
  for (unsigned axis = 0; axis < view.axes(); ++axis)
    inside = b.iand(inside, b.ult(coordinates[axis], level.extent[axis]));
  Value layer = view.has_layers() ? coordinates[view.axes()] : nullptr;
  return view.place(level, coordinates, layer, layer ? b.iand(inside, b.ult(layer, view.layers())) : inside);
}

Value lower_load(Builder& b, const Instr* instr) {
  const View view(b, instr);
  const TexelPlace place = locate(b, view, instr);
  const Scalar channel = channel_type(instr->type);
  return to_result(b, instr, view.swizzled(specialize(b, view.format(), channel, [&](const Format& format) {
    return load_texel(b, format, view.address(place, format), channel, instr->access());
  })));
}

Value lower_store(Builder& b, const Instr* instr) {
  const View view(b, instr);
  const TexelPlace place = locate(b, view, instr);
  const Scalar channel = channel_type(instr->arg(Role::value)->type);
  Values channels = b.components(instr->arg(Role::value));
  for (Value& value : channels) value = resize(b, value, channel, instr->signed_texel());
  channels.resize(4, b.literal(channel, 0));
  specialize(b, view.format(), channel, [&](const Format& format) {
    store_texel(b, format, view.address(place, format), channels, instr->access());
    return Values{};
  });
  return b.undef();
}

Value lower_texel_offset(Builder& b, const Instr* instr) {
  constexpr uint32_t kPastEveryImage = 0xffffff00;
  const View view(b, instr);
  const Address address = view.address(locate(b, view, instr), view.format());
  return b.select(address.enable, address.offset, b.i32(kPastEveryImage));
}

Value lower_size(Builder& b, const Instr* instr) {
  const View view(b, instr);
  Value level = instr->arg(Role::level)->is_undef() ? b.i32(0) : instr->arg(Role::level);
  // A null descriptor has no levels, and so no size.
  Value exists = level->equals(0) ? b.boolean(true) : b.ult(level, view.levels());
  Values sizes;
  for (unsigned axis = 0; axis < view.axes(); ++axis)
    sizes.push_back(b.select(exists, view.extent(axis, level), b.i32(0)));
  sizes.resize(instr->type.components(), b.udiv(view.layers(), view.is_cube() ? 6 : 1));
  for (Value& size : sizes) size = b.u2u(instr->type.scalar, size);
  return b.vec(sizes);
}

Value lower_instruction(Builder& b, Instr* instr) {
  auto field = [&](size_t offset) { return read_descriptor(b, instr->arg(0), instr->type.scalar, offset); };
  switch (instr->op) {
    case Op::image_load: return lower_load(b, instr);
    case Op::image_store: return lower_store(b, instr);
    case Op::image_sample: return to_result(b, instr, sample(b, instr, channel_type(instr->type)));
    case Op::image_texel_offset: return lower_texel_offset(b, instr);
    case Op::image_size: return lower_size(b, instr);
    case Op::image_base: return field(offsetof(ImageDescriptor, address));
    case Op::image_limit: return field(offsetof(ImageDescriptor, size));
    case Op::image_levels: return field(offsetof(ImageDescriptor, levels));
    default: return nullptr;
  }
}

}  // namespace

bool lower_images(Shader& shader) {
  return rewrite(shader, [](Builder& b, Instr* instr) { return lower_instruction(b, instr); });
}

}  // namespace tessera::images
