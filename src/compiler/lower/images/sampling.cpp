// Filtering, as the Vulkan specification's "Sampling" chapter gives it. The sampler's state is read at run
// time.
#include <optional>

#include "compiler/lower/images/view.h"
#include "tessera/compiler.h"

namespace tessera::images {
namespace {

using namespace ir;
using Vector3 = std::array<Value, 3>;

Value to_float(Builder& b, Value integer) { return b.i2f(Scalar::f32, integer); }

// Saturates, so that a huge coordinate still clamps to the nearer edge.
Value to_integer(Builder& b, Value whole) {
  return b.f2i(Scalar::i32, b.fmin(b.fmax(whole, -0x1p30), 0x1p30));
}

Value clamp_index(Builder& b, Value index, Value count) { return b.imin(b.imax(index, 0), b.isub(count, 1)); }

// The face of a cube that a direction points at.
class CubeFace {
 public:
  CubeFace(Builder& b, const Vector3& direction) : b_(b) {
    const auto [x, y, z] = direction;
    along_z_ = b.fge(b.fabs(z), b.fmax(b.fabs(x), b.fabs(y)));
    along_y_ = b.iand(b.inot(along_z_), b.fge(b.fabs(y), b.fabs(x)));
    Value negative = b.flt(by_axis(x, y, z), 0);
    sign_ = b.select(negative, b.f32(-1), b.f32(1));
    index = b.iadd(by_axis(b.i32(0), b.i32(2), b.i32(4)), b.select(negative, b.i32(1), b.i32(0)));
  }

  // To the face's own axes, the third of which points out through it; and back.
  Vector3 to_face(const Vector3& vector) const {
    const auto [x, y, z] = vector;
    return {by_axis(b_.fneg(flip(z)), x, flip(x)), b_.select(along_y_, flip(z), b_.fneg(y)),
            flip(by_axis(x, y, z))};
  }
  Vector3 from_face(const Vector3& vector) const {
    const auto [s, t, out] = vector;
    return {by_axis(flip(out), s, flip(s)), b_.select(along_y_, flip(out), b_.fneg(t)),
            by_axis(b_.fneg(flip(s)), flip(t), flip(out))};
  }

  // From 0 to 1 across the face.
  Values coordinates(const Vector3& direction) const {
    const auto [s, t, out] = to_face(direction);
    Value scale = b_.fdiv(0.5, out);
    return {b_.ffma(s, scale, 0.5), b_.ffma(t, scale, 0.5)};
  }

  Values derivatives(const Vector3& direction, const Vector3& change) const {
    const Vector3 at = to_face(direction), by = to_face(change);
    Value scale = b_.fdiv(0.5, b_.fmul(at[2], at[2]));
    auto along = [&](int axis) {
      return b_.fmul(b_.fsub(b_.fmul(by[axis], at[2]), b_.fmul(at[axis], by[2])), scale);
    };
    return {along(0), along(1)};
  }

  Value index;

 private:
  Value by_axis(Value x, Value y, Value z) const { return b_.select(along_z_, z, b_.select(along_y_, y, x)); }
  Value flip(Value value) const { return b_.fmul(value, sign_); }

  Builder& b_;
  Value along_y_, along_z_, sign_;
};

// The two texels that a filter may take along one axis.
struct AxisTaps {
  std::array<Value, 2> index, inside, weight;
};

struct Footprint {
  Level level;
  std::vector<AxisTaps> axes;
};

// One corner of a footprint. Bit i of its number says which texel it takes along axis i.
struct Tap {
  Value number;
  TexelPlace place;
  Value weight;
};

class Sampler {
 public:
  Sampler(Builder& builder, const Instr* instr, Scalar channel);
  Values sample();
  Values gather();

 private:
  using Combine = FunctionRef<Values(const Tap& tap, const Values& texel, ValueSpan so_far)>;

  Value field(Scalar type, size_t offset) {
    return read_descriptor(b, instr_->arg(Role::sampler), type, offset);
  }
  Value flag(size_t offset) { return b.ine(field(Scalar::i32, offset), 0); }
  Values operand(Role role, unsigned count);
  Vector3 direction(Role role);
  Values zeros() { return Values(4, b.literal(channel_, 0)); }
  Values border_color();

  Value level_of_detail();
  Value wrap(Value index, Value size, Value mode);
  AxisTaps axis_taps(unsigned axis, Value size, Value linear);
  Footprint footprint(Value level, Value linear);
  TexelPlace cross_cube_edge(const Footprint& footprint, const Values& indices);
  Tap tap(const Footprint& footprint, Value number);
  Values fold_taps(const Footprint& footprint, Value all_corners, Combine combine);
  Values add_border(const Footprint& footprint, const Values& sum);
  Values filter(Value level, Value linear);
  Values blend_levels(Value detail, Value blends, Value linear);

  Builder& b;
  const Instr* instr_;
  Scalar channel_;
  View view_;
  Values coordinates_;
  Value layer_ = nullptr;  // for a cube, that of its first face
  std::optional<CubeFace> face_;
};

Sampler::Sampler(Builder& builder, const Instr* instr, Scalar channel)
    : b(builder), instr_(instr), channel_(channel), view_(b, instr) {
  const unsigned count = view_.is_cube() ? 3 : view_.axes();
  coordinates_ = operand(Role::coordinate, count + instr->arrayed());
  if (instr->arrayed()) {
    const uint32_t faces = view_.is_cube() ? 6 : 1;
    layer_ = b.imul(
        clamp_index(b, to_integer(b, b.fround_even(coordinates_[count])), b.udiv(view_.layers(), faces)),
        faces);
  }
  if (!view_.is_cube()) return;
  if (!layer_) layer_ = b.i32(0);
  face_.emplace(b, direction(Role::coordinate));
  coordinates_ = face_->coordinates(direction(Role::coordinate));
}

Values Sampler::operand(Role role, unsigned count) {
  Value value = instr_->arg(role);
  if (value->is_undef()) return Values(count, role == Role::texel_offset ? b.i32(0) : b.f32(0));
  if (value->type.components() < count) throw CompileError("an image is sampled with too few coordinates");
  return b.components(value);
}

Vector3 Sampler::direction(Role role) {
  const Values components = operand(role, 3);
  return {components[0], components[1], components[2]};
}

Values Sampler::border_color() {
  auto unit = [&](size_t offset) {
    return b.select(flag(offset), b.literal(channel_, 1), b.literal(channel_, 0));
  };
  Value grey = unit(offsetof(SamplerDescriptor, white_border));
  return {grey, grey, grey, unit(offsetof(SamplerDescriptor, opaque_border))};
}

Value Sampler::level_of_detail() {
  auto squared_length = [&](Role role) {
    const Values gradient = face_ ? face_->derivatives(direction(Role::coordinate), direction(role))
                                  : operand(role, view_.axes());
    Value sum = b.f32(0);
    for (unsigned axis = 0; axis < view_.axes(); ++axis) {
      Value texels = b.fmul(gradient[axis], to_float(b, view_.extent(axis, b.i32(0))));
      sum = b.ffma(texels, texels, sum);
    }
    return sum;
  };
  Value detail = operand(Role::level, 1)[0];
  if (instr_->sampling() == Sampling::gradient) {
    detail = b.fmul(
        b.flog2(b.fmax(b.fmax(squared_length(Role::gradient_x), squared_length(Role::gradient_y)), 0x1p-126)),
        0.5);
  }
  detail = b.fadd(detail, field(Scalar::f32, offsetof(SamplerDescriptor, level_bias)));
  return b.fmin(b.fmax(detail, field(Scalar::f32, offsetof(SamplerDescriptor, min_level))),
                field(Scalar::f32, offsetof(SamplerDescriptor, max_level)));
}

Value is(Builder& b, Value mode, AddressMode wanted) { return b.ieq(mode, static_cast<uint32_t>(wanted)); }

// For the modes that repeat or mirror; the result may still need clamping.
Value Sampler::wrap(Value index, Value size, Value mode) {
  Value mirrored = is(b, mode, AddressMode::mirrored_repeat);
  Value period = b.select(mirrored, b.iadd(size, size), size);
  // The half keeps the quotient clear of whole numbers, where rounding could tip it.
  Value turns = b.ffloor(b.fmul(b.fadd(to_float(b, index), 0.5), b.frcp(to_float(b, period))));
  Value repeated = b.isub(index, b.imul(b.f2i(Scalar::i32, turns), period));
  Value reflected = b.imin(repeated, b.isub(b.isub(b.iadd(size, size), 1), repeated));
  return b.select(is(b, mode, AddressMode::mirror_clamp_to_edge), b.ixor(index, b.ishr(index, 31)),
                  reflected);
}

AxisTaps Sampler::axis_taps(unsigned axis, Value size, Value linear) {
  Value scale = b.select(flag(offsetof(SamplerDescriptor, unnormalized)), b.f32(1), to_float(b, size));
  Value position = b.ffma(coordinates_[axis], scale, b.select(linear, b.f32(-0.5), b.f32(0)));
  Value whole = b.ffloor(position);
  Value fraction = b.select(linear, b.fsub(position, whole), b.f32(0));
  Value first = b.iadd(to_integer(b, whole), operand(Role::texel_offset, view_.axes())[axis]);
  AxisTaps taps{
      {first, b.iadd(first, 1)}, {b.boolean(true), b.boolean(true)}, {b.fsub(1, fraction), fraction}};
  if (face_) {
    taps.index[0] = b.select(linear, first, clamp_index(b, first, size));
    return taps;
  }
  Value mode = field(Scalar::i32, offsetof(SamplerDescriptor, address_modes) + axis * sizeof(AddressMode));
  Value bordered = is(b, mode, AddressMode::clamp_to_border);
  const Values wrapped = choose(
      b, b.ior(bordered, is(b, mode, AddressMode::clamp_to_edge)),
      [&] {
        return Values{taps.index[0], taps.index[1]};
      },
      [&] {
        return Values{wrap(taps.index[0], size, mode), wrap(taps.index[1], size, mode)};
      });
  for (int i = 0; i < 2; ++i) {
    taps.inside[i] = b.ior(b.inot(bordered), b.ult(wrapped[i], size));
    taps.index[i] = clamp_index(b, wrapped[i], size);
  }
  return taps;
}

Footprint Sampler::footprint(Value level, Value linear) {
  Footprint footprint{view_.level(level), {}};
  for (unsigned axis = 0; axis < view_.axes(); ++axis)
    footprint.axes.push_back(axis_taps(axis, footprint.level.extent[axis], linear));
  return footprint;
}

// Projects the texel's centre onto the cube again: one past an edge lands on its neighbour across the edge.
TexelPlace Sampler::cross_cube_edge(const Footprint& footprint, const Values& indices) {
  Value size = footprint.level.extent[0];
  auto centre = [&](Value index) { return to_float(b, b.isub(b.iadd(b.iadd(index, index), 1), size)); };
  const Vector3 direction = face_->from_face({centre(indices[0]), centre(indices[1]), to_float(b, size)});
  const CubeFace face(b, direction);
  Values moved = face.coordinates(direction);
  for (Value& coordinate : moved)
    coordinate = clamp_index(b, b.f2i(Scalar::i32, b.fmul(coordinate, to_float(b, size))), size);
  return view_.place(footprint.level, moved, b.iadd(layer_, face.index), b.boolean(true));
}

Tap Sampler::tap(const Footprint& footprint, Value number) {
  Values indices;
  Value inside = b.boolean(true), weight = nullptr;
  for (unsigned axis = 0; axis < view_.axes(); ++axis) {
    Value second = b.ine(b.iand(number, 1U << axis), 0);
    auto pick = [&](const std::array<Value, 2>& pair) { return b.select(second, pair[1], pair[0]); };
    const AxisTaps& taps = footprint.axes[axis];
    indices.push_back(pick(taps.index));
    inside = b.iand(inside, pick(taps.inside));
    weight = weight ? b.fmul(weight, pick(taps.weight)) : pick(taps.weight);
  }
  return {number,
          face_ ? cross_cube_edge(footprint, indices) : view_.place(footprint.level, indices, layer_, inside),
          weight};
}

// Over the first corner, or all of them: written out for the common formats, and as a loop otherwise.
Values Sampler::fold_taps(const Footprint& footprint, Value all_corners, Combine combine) {
  const uint32_t corners = 1U << view_.axes();
  auto step = [&](const Format& format, Value number, ValueSpan so_far) {
    const Tap corner = tap(footprint, number);
    return combine(corner,
                   load_texel(b, format, view_.address(corner.place, format), channel_, Access::read_only),
                   so_far);
  };
  auto fold = [&](const Format& format) {
    if (!format.is_known() || face_) {
      return b.for_range(
          0, b.select(all_corners, b.i32(corners), b.i32(1)), 1, zeros(),
          [&](Value number, ValueSpan so_far) { return step(format, number, so_far); }, Unroll::never);
    }
    const Values first = step(format, b.i32(0), zeros());
    auto rest = [&] {
      Values so_far = first;
      for (uint32_t number = 1; number < corners; ++number) so_far = step(format, b.i32(number), so_far);
      return so_far;
    };
    return choose(b, all_corners, rest, [&] { return first; });
  };
  return face_ ? fold(view_.format()) : specialize(b, view_.format(), channel_, fold);
}

// Texels beyond the border were read as zeros, so the border's colour is added once, by their total weight.
Values Sampler::add_border(const Footprint& footprint, const Values& sum) {
  auto add = [&] {
    Value within = b.f32(1);
    for (const AxisTaps& taps : footprint.axes) {
      auto lost = [&](int i) { return b.select(taps.inside[i], b.f32(0), taps.weight[i]); };
      within = b.fmul(within, b.fsub(1, b.fadd(lost(0), lost(1))));
    }
    Values bordered = border_color();
    for (unsigned i = 0; i < 4; ++i) bordered[i] = b.ffma(bordered[i], b.fsub(1, within), sum[i]);
    return bordered;
  };
  return face_ ? sum : choose(b, flag(offsetof(SamplerDescriptor, opaque_border)), add, [&] { return sum; });
}

Values Sampler::filter(Value level, Value linear) {
  const Footprint area = footprint(level, linear);
  if (channel_ == Scalar::i32) {
    Values nearest =
        fold_taps(area, linear, [](const Tap&, const Values& texel, ValueSpan) { return texel; });
    Value inside = tap(area, b.i32(0)).place.enable;
    const Values border = border_color();
    for (unsigned i = 0; i < 4; ++i) nearest[i] = b.select(inside, nearest[i], border[i]);
    return nearest;
  }
  return add_border(area, fold_taps(area, linear, [&](const Tap& corner, Values texel, ValueSpan sum) {
                      for (unsigned i = 0; i < 4; ++i) {
                        texel[i] = corner.number->equals(0) ? b.fmul(texel[i], corner.weight)
                                                            : b.ffma(texel[i], corner.weight, sum[i]);
                      }
                      return texel;
                    }));
}

// A loop of one or two turns, so that the filter is emitted once.
Values Sampler::blend_levels(Value detail, Value blends, Value linear) {
  Value lower = b.select(blends, b.ffloor(detail), b.fceil(b.fsub(detail, 0.5)));
  Value upper_weight = b.select(blends, b.fsub(detail, lower), b.f32(0));
  Value first = b.f2i(Scalar::i32, lower);
  if (channel_ == Scalar::i32) return filter(first, linear);
  Instr* loop = b.loop({b.i32(0), b.f32(0), b.f32(0), b.f32(0), b.f32(0)}, Unroll::never);
  b.fill(loop->region(), [&] {
    Value turn = loop->param(0), is_second = b.ine(turn, 0);
    Values sum = filter(b.iadd(first, turn), linear);
    Value weight = b.select(is_second, upper_weight, b.fsub(1, upper_weight));
    for (unsigned i = 0; i < 4; ++i) sum[i] = b.ffma(sum[i], weight, loop->param(i + 1));
    b.break_if(b.ior(is_second, b.feq(upper_weight, 0)), loop, sum);
    b.continue_(loop, {b.i32(1), sum[0], sum[1], sum[2], sum[3]});
    return Values{};
  });
  return {loop->results().begin(), loop->results().end()};
}

Values Sampler::sample() {
  Value detail = level_of_detail();
  // Integers cannot be filtered.
  auto filters = [&](size_t offset) { return channel_ == Scalar::f32 ? flag(offset) : b.boolean(false); };
  Value linear = b.select(b.fge(0, detail), filters(offsetof(SamplerDescriptor, magnifies_linearly)),
                          filters(offsetof(SamplerDescriptor, minifies_linearly)));
  Value within_image = b.fmax(b.fmin(detail, to_float(b, b.isub(view_.levels(), 1))), 0);
  return view_.swizzled(
      blend_levels(within_image, filters(offsetof(SamplerDescriptor, blends_levels)), linear));
}

Values Sampler::gather() {
  constexpr uint32_t kCornerOfComponent[] = {2, 3, 1, 0};
  if (view_.axes() != 2 || instr_->gathered_component() > 3)
    throw CompileError("OpImageGather needs a 2D or cube image, and a component below 4");
  const Values border = border_color();
  return fold_taps(footprint(b.i32(0), b.boolean(true)), b.boolean(true),
                   [&](const Tap& corner, Values texel, ValueSpan so_far) {
                     for (unsigned i = 0; i < 4; ++i)
                       texel[i] = b.select(corner.place.enable, texel[i], border[i]);
                     Value component = view_.swizzled(texel, instr_->gathered_component());
                     for (unsigned i = 0; i < 4; ++i)
                       texel[i] = b.select(b.ieq(corner.number, kCornerOfComponent[i]), component, so_far[i]);
                     return texel;
                   });
}

}  // namespace

Values sample(Builder& b, const Instr* instr, Scalar channel) {
  if (instr->compares())
    throw CompileError("depth comparison is not supported: the device has no depth formats");
  Sampler sampler(b, instr, channel);
  return instr->sampling() == Sampling::gather ? sampler.gather() : sampler.sample();
}

}  // namespace tessera::images
