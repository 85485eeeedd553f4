#include "compiler/lower/images/view.h"

#include "tessera/compiler.h"

namespace tessera::images {

using namespace ir;

namespace {

constexpr uint32_t kIdentitySwizzle = 0x03020100;

// Storage images have no swizzle, and only they name their format in practice.
uint32_t default_swizzle(const TexelFormat& format) {
  uint32_t word = 0;
  for (uint32_t channel = 0; channel < 4; ++channel) {
    const Swizzle absent = channel == 3 ? Swizzle::one : Swizzle::zero;
    word |= (format.bits[channel] != 0 ? channel : static_cast<uint32_t>(absent)) << 8 * channel;
  }
  return word;
}

}  // namespace

Value read_descriptor(Builder& b, Value descriptor, Scalar type, size_t offset) {
  if (descriptor->is_undef()) return b.literal(type, 0);
  if (descriptor->op != Op::descriptor)
    throw CompileError("an image or a sampler is chosen by control flow, not by an array index");
  return b.descriptor_read(type, descriptor->arg(0), descriptor->descriptor_kind(), descriptor->set(),
                           descriptor->binding(), static_cast<uint32_t>(offset));
}

View::View(Builder& builder, const Instr* instr)
    : b_(builder),
      instr_(instr),
      descriptor_(instr->arg(0)),
      base_(read_descriptor(b_, descriptor_, Scalar::i64, offsetof(ImageDescriptor, address))),
      limit_(field(offsetof(ImageDescriptor, size))) {
  if (const TexelFormat* known = spirv_format(instr->image_format())) {
    format_ = Format::of(b_, *known);
    swizzle_ = b_.i32(default_swizzle(*known));
    return;
  }
  auto word = [&](size_t offset) { return field(offsetof(ImageDescriptor, format) + offset); };
  format_ = {word(offsetof(TexelFormat, bytes)), word(offsetof(TexelFormat, numeric)),
             word(offsetof(TexelFormat, bits)), word(offsetof(TexelFormat, first_bit))};
  swizzle_ = field(offsetof(ImageDescriptor, swizzle));
}

unsigned View::axes() const {
  const Dimensionality dimensionality = instr_->dimensionality();
  return dimensionality == Dimensionality::three              ? 3
         : dimensionality == Dimensionality::two || is_cube() ? 2
                                                              : 1;
}

Value View::extent(unsigned axis, Value level) const {
  if (axis >= axes()) return b_.i32(1);
  Value first = field(offsetof(ImageDescriptor, extent) + axis * sizeof(uint32_t));
  return level->equals(0) ? first : b_.umax(b_.ushr(first, level), 1);
}

Level View::level(Value index) const {
  Level level{{extent(0, index), extent(1, index), extent(2, index)}, b_.i32(0)};
  if (index->equals(0)) return level;
  level.offset = b_.for_range(
      0, b_.umin(index, levels()), 1, {b_.i32(0)},
      [&](Value i, ValueSpan sum) {
        Value bytes = b_.imul(b_.imul(b_.imul(extent(0, i), extent(1, i)), extent(2, i)), format_.bytes);
        return Values{b_.iadd(sum[0], b_.iand(b_.iadd(bytes, kLevelAlignment - 1), ~(kLevelAlignment - 1)))};
      },
      Unroll::never)[0];
  return level;
}

TexelPlace View::place(const Level& level, ValueSpan coordinates, Value layer, Value enable) const {
  Value index = coordinates[axes() - 1];
  for (unsigned axis = axes() - 1; axis-- > 0;)
    index = b_.iadd(b_.imul(index, level.extent[axis]), coordinates[axis]);
  if (!layer) return {level.offset, index, enable};
  return {b_.iadd(level.offset, b_.imul(layer, field(offsetof(ImageDescriptor, layer_pitch)))), index,
          enable};
}

Address View::address(const TexelPlace& place, const Format& format) const {
  return {base_, b_.iadd(place.start, b_.imul(place.index, format.bytes)), limit_, place.enable};
}

Value View::swizzled(const Values& channels, unsigned component) const {
  const Scalar type = channels[0]->type.scalar;
  Value source = byte_of(b_, swizzle_, component);
  Value chosen = b_.select(b_.ieq(source, static_cast<uint32_t>(Swizzle::one)), b_.literal(type, 1),
                           b_.literal(type, 0));
  for (unsigned channel = 0; channel < 4; ++channel)
    chosen = b_.select(b_.ieq(source, channel), channels[channel], chosen);
  return chosen;
}

Values View::swizzled(const Values& channels) const {
  return choose(
      b_, b_.ieq(swizzle_, kIdentitySwizzle), [&] { return channels; },
      [&] {
        return Values{swizzled(channels, 0), swizzled(channels, 1), swizzled(channels, 2),
                      swizzled(channels, 3)};
      });
}

}  // namespace tessera::images
