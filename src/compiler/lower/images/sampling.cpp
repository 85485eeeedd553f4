#include "compiler/lower/images/sampling.h"

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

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
    return read_descriptor(b_, instr_->arg(Role::sampler), type, offset);
  }
  Value flag(size_t offset) { return b_.ine(field(Scalar::i32, offset), 0); }
  Values operand(Role role, unsigned count);
  Vector3 direction(Role role);
  Values zeros() { return Values(4, b_.literal(channel_, 0)); }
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

  Builder& b_;
  const Instr* instr_;
  Scalar channel_;
  View view_;
  Values coordinates_;
  Value layer_ = nullptr;  // for a cube, that of its first face
  std::optional<CubeFace> face_;
};

Sampler::Sampler(Builder& builder, const Instr* instr, Scalar channel)
    : b_(builder), instr_(instr), channel_(channel), view_(b_, instr) {
  const unsigned count = view_.is_cube() ? 3 : view_.axes();
  coordinates_ = operand(Role::coordinate, count + instr->arrayed());
  if (instr->arrayed()) {
    const uint32_t faces = view_.is_cube() ? 6 : 1;
    layer_ = b_.imul(
        clamp_index(b_, to_integer(b_, b_.fround_even(coordinates_[count])), b_.udiv(view_.layers(), faces)),
        faces);
  }
  if (!view_.is_cube()) return;
  if (!layer_) layer_ = b_.i32(0);
  face_.emplace(b_, direction(Role::coordinate));
  coordinates_ = face_->coordinates(direction(Role::coordinate));
}

Values Sampler::operand(Role role, unsigned count) {
  Value value = instr_->arg(role);
  if (value->is_undef()) return Values(count, role == Role::texel_offset ? b_.i32(0) : b_.f32(0));
  if (value->type.components() < count) throw CompileError("an image is sampled with too few coordinates");
  return b_.components(value);
}

Vector3 Sampler::direction(Role role) {
  const Values components = operand(role, 3);
  return {components[0], components[1], components[2]};
}

Values Sampler::border_color() {
  auto unit = [&](size_t offset) {
    return b_.select(flag(offset), b_.literal(channel_, 1), b_.literal(channel_, 0));
  };
  Value grey = unit(offsetof(SamplerDescriptor, white_border));
  return {grey, grey, grey, unit(offsetof(SamplerDescriptor, opaque_border))};
}

Value Sampler::level_of_detail() {
  auto squared_length = [&](Role role) {
    const Values gradient = face_ ? face_->derivatives(direction(Role::coordinate), direction(role))
                                  : operand(role, view_.axes());
    Value sum = b_.f32(0);
    for (unsigned axis = 0; axis < view_.axes(); ++axis) {
      Value texels = b_.fmul(gradient[axis], to_float(b_, view_.extent(axis, b_.i32(0))));
      sum = b_.ffma(texels, texels, sum);
    }
    return sum;
  };
  Value detail = operand(Role::level, 1)[0];
  if (instr_->sampling() == Sampling::gradient) {
    detail =
        b_.fmul(b_.flog2(b_.fmax(b_.fmax(squared_length(Role::gradient_x), squared_length(Role::gradient_y)),
                                 0x1p-126)),
                0.5);
  }
  detail = b_.fadd(detail, field(Scalar::f32, offsetof(SamplerDescriptor, level_bias)));
  return b_.fmin(b_.fmax(detail, field(Scalar::f32, offsetof(SamplerDescriptor, min_level))),
                 field(Scalar::f32, offsetof(SamplerDescriptor, max_level)));
}

Value is(Builder& b, Value mode, AddressMode wanted) { return b.ieq(mode, static_cast<uint32_t>(wanted)); }

// For the modes that repeat or mirror; the result may still need clamping.
Value Sampler::wrap(Value index, Value size, Value mode) {
  Value mirrored = is(b_, mode, AddressMode::mirrored_repeat);
  Value period = b_.select(mirrored, b_.iadd(size, size), size);
  // The half keeps the quotient clear of whole numbers, where rounding could tip it.
  Value turns = b_.ffloor(b_.fmul(b_.fadd(to_float(b_, index), 0.5), b_.frcp(to_float(b_, period))));
  Value repeated = b_.isub(index, b_.imul(b_.f2i(Scalar::i32, turns), period));
  Value reflected = b_.imin(repeated, b_.isub(b_.isub(b_.iadd(size, size), 1), repeated));
  return b_.select(is(b_, mode, AddressMode::mirror_clamp_to_edge), b_.ixor(index, b_.ishr(index, 31)),
                   reflected);
}

AxisTaps Sampler::axis_taps(unsigned axis, Value size, Value linear) {
  Value scale = b_.select(flag(offsetof(SamplerDescriptor, unnormalized)), b_.f32(1), to_float(b_, size));
  Value position = b_.ffma(coordinates_[axis], scale, b_.select(linear, b_.f32(-0.5), b_.f32(0)));
  Value whole = b_.ffloor(position);
  Value fraction = b_.select(linear, b_.fsub(position, whole), b_.f32(0));
  Value first = b_.iadd(to_integer(b_, whole), operand(Role::texel_offset, view_.axes())[axis]);
  AxisTaps taps{
      {first, b_.iadd(first, 1)}, {b_.boolean(true), b_.boolean(true)}, {b_.fsub(1, fraction), fraction}};
  if (face_) {
    taps.index[0] = b_.select(linear, first, clamp_index(b_, first, size));
    return taps;
  }
  Value mode = field(Scalar::i32, offsetof(SamplerDescriptor, address_modes) + axis * sizeof(AddressMode));
  Value bordered = is(b_, mode, AddressMode::clamp_to_border);
  const Values wrapped = choose(
      b_, b_.ior(bordered, is(b_, mode, AddressMode::clamp_to_edge)),
      [&] {
        return Values{taps.index[0], taps.index[1]};
      },
      [&] {
        return Values{wrap(taps.index[0], size, mode), wrap(taps.index[1], size, mode)};
      });
  for (int i = 0; i < 2; ++i) {
    taps.inside[i] = b_.ior(b_.inot(bordered), b_.ult(wrapped[i], size));
    taps.index[i] = clamp_index(b_, wrapped[i], size);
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
  auto centre = [&](Value index) { return to_float(b_, b_.isub(b_.iadd(b_.iadd(index, index), 1), size)); };
  const Vector3 direction = face_->from_face({centre(indices[0]), centre(indices[1]), to_float(b_, size)});
  const CubeFace face(b_, direction);
  Values moved = face.coordinates(direction);
  for (Value& coordinate : moved)
    coordinate = clamp_index(b_, b_.f2i(Scalar::i32, b_.fmul(coordinate, to_float(b_, size))), size);
  return view_.place(footprint.level, moved, b_.iadd(layer_, face.index), b_.boolean(true));
}

Tap Sampler::tap(const Footprint& footprint, Value number) {
  Values indices;
  Value inside = b_.boolean(true), weight = nullptr;
  for (unsigned axis = 0; axis < view_.axes(); ++axis) {
    Value second = b_.ine(b_.iand(number, 1U << axis), 0);
    auto pick = [&](const std::array<Value, 2>& pair) { return b_.select(second, pair[1], pair[0]); };
    const AxisTaps& taps = footprint.axes[axis];
    indices.push_back(pick(taps.index));
    inside = b_.iand(inside, pick(taps.inside));
    weight = weight ? b_.fmul(weight, pick(taps.weight)) : pick(taps.weight);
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
                   load_texel(b_, format, view_.address(corner.place, format), channel_, Access::read_only),
                   so_far);
  };
  auto fold = [&](const Format& format) {
    if (!format.is_known() || face_) {
      return b_.for_range(
          0, b_.select(all_corners, b_.i32(corners), b_.i32(1)), 1, zeros(),
          [&](Value number, ValueSpan so_far) { return step(format, number, so_far); }, Unroll::never);
    }
    const Values first = step(format, b_.i32(0), zeros());
    auto rest = [&] {
      Values so_far = first;
      for (uint32_t number = 1; number < corners; ++number) so_far = step(format, b_.i32(number), so_far);
      return so_far;
    };
    return choose(b_, all_corners, rest, [&] { return first; });
  };
  return face_ ? fold(view_.format()) : specialize(b_, view_.format(), channel_, fold);
}

// Texels beyond the border were read as zeros, so the border's colour is added once, by their total weight.
Values Sampler::add_border(const Footprint& footprint, const Values& sum) {
  auto add = [&] {
    Value within = b_.f32(1);
    for (const AxisTaps& taps : footprint.axes) {
      auto lost = [&](int i) { return b_.select(taps.inside[i], b_.f32(0), taps.weight[i]); };
      within = b_.fmul(within, b_.fsub(1, b_.fadd(lost(0), lost(1))));
    }
    Values bordered = border_color();
    for (unsigned i = 0; i < 4; ++i) bordered[i] = b_.ffma(bordered[i], b_.fsub(1, within), sum[i]);
    return bordered;
  };
  return face_ ? sum : choose(b_, flag(offsetof(SamplerDescriptor, opaque_border)), add, [&] { return sum; });
}

Values Sampler::filter(Value level, Value linear) {
  const Footprint area = footprint(level, linear);
  if (channel_ == Scalar::i32) {
    Values nearest =
        fold_taps(area, linear, [](const Tap&, const Values& texel, ValueSpan) { return texel; });
    Value inside = tap(area, b_.i32(0)).place.enable;
    const Values border = border_color();
    for (unsigned i = 0; i < 4; ++i) nearest[i] = b_.select(inside, nearest[i], border[i]);
    return nearest;
  }
  return add_border(area, fold_taps(area, linear, [&](const Tap& corner, Values texel, ValueSpan sum) {
                      for (unsigned i = 0; i < 4; ++i) {
                        texel[i] = corner.number->equals(0) ? b_.fmul(texel[i], corner.weight)
                                                            : b_.ffma(texel[i], corner.weight, sum[i]);
                      }
                      return texel;
                    }));
}

// A loop of one or two turns, so that the filter is emitted once.
Values Sampler::blend_levels(Value detail, Value blends, Value linear) {
  Value lower = b_.select(blends, b_.ffloor(detail), b_.fceil(b_.fsub(detail, 0.5)));
  Value upper_weight = b_.select(blends, b_.fsub(detail, lower), b_.f32(0));
  Value first = b_.f2i(Scalar::i32, lower);
  if (channel_ == Scalar::i32) return filter(first, linear);
  Instr* loop = b_.loop({b_.i32(0), b_.f32(0), b_.f32(0), b_.f32(0), b_.f32(0)}, Unroll::never);
  b_.fill(loop->region(), [&] {
    Value turn = loop->param(0), is_second = b_.ine(turn, 0);
    Values sum = filter(b_.iadd(first, turn), linear);
    Value weight = b_.select(is_second, upper_weight, b_.fsub(1, upper_weight));
    for (unsigned i = 0; i < 4; ++i) sum[i] = b_.ffma(sum[i], weight, loop->param(i + 1));
    b_.break_if(b_.ior(is_second, b_.feq(upper_weight, 0)), loop, sum);
    b_.continue_(loop, {b_.i32(1), sum[0], sum[1], sum[2], sum[3]});
    return Values{};
  });
  return {loop->results().begin(), loop->results().end()};
}

Values Sampler::sample() {
  Value detail = level_of_detail();
  // Integers cannot be filtered.
  auto filters = [&](size_t offset) { return channel_ == Scalar::f32 ? flag(offset) : b_.boolean(false); };
  Value linear = b_.select(b_.fge(0, detail), filters(offsetof(SamplerDescriptor, magnifies_linearly)),
                           filters(offsetof(SamplerDescriptor, minifies_linearly)));
  Value within_image = b_.fmax(b_.fmin(detail, to_float(b_, b_.isub(view_.levels(), 1))), 0);
  return view_.swizzled(
      blend_levels(within_image, filters(offsetof(SamplerDescriptor, blends_levels)), linear));
}

Values Sampler::gather() {
  constexpr uint32_t kCornerOfComponent[] = {2, 3, 1, 0};
  if (view_.axes() != 2 || instr_->gathered_component() > 3)
    throw CompileError("OpImageGather needs a 2D or cube image, and a component below 4");
  const Values border = border_color();
  return fold_taps(footprint(b_.i32(0), b_.boolean(true)), b_.boolean(true),
                   [&](const Tap& corner, Values texel, ValueSpan so_far) {
                     for (unsigned i = 0; i < 4; ++i)
                       texel[i] = b_.select(corner.place.enable, texel[i], border[i]);
                     Value component = view_.swizzled(texel, instr_->gathered_component());
                     for (unsigned i = 0; i < 4; ++i)
                       texel[i] =
                           b_.select(b_.ieq(corner.number, kCornerOfComponent[i]), component, so_far[i]);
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
