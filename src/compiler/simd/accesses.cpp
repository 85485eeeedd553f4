// Chooses the form of each load and store from the shape of its address: one scalar access, whole vectors,
// whole vectors after a test at run time, or else the gather or scatter that it already is.
#include <algorithm>
#include <bit>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/simd/first_lane.h"
#include "compiler/simd/passes.h"
#include "compiler/simd/windows.h"

namespace tessera::simd {
namespace {

using namespace ir;
using analysis::LaneShape;

class AccessLowering {
 public:
  AccessLowering(Shader& shader, const Capabilities& caps)
      : b_(shader, caps.lanes), uniformity_(shader, {.lanes = caps.lanes}) {}

  // Replacing a load would hide what is known about it from the accesses that it feeds, so that comes last.
  bool run() {
    Values accesses;
    for_each(b_.shader.body(), [&](Instr* instr) {
      if (instr->op == Op::load || instr->op == Op::store) accesses.push_back(instr);
    });
    std::vector<std::pair<Instr*, Value>> replacements;
    for (Instr* access : accesses) {
      access_ = access;
      b_.stand_in_for(access);
      if (const std::optional<Values> values = lower())
        replacements.emplace_back(access, is_load() ? b_.vec(*values) : nullptr);
    }
    for (const auto& [access, value] : replacements) value ? access->replace_with(value) : access->remove();
    return !replacements.empty();
  }

 private:
  bool is_load() const { return access_->op == Op::load; }
  bool is_uniform(const Instr* value) const { return uniformity_.is_uniform(value); }
  bool is_checked() const { return !access_->arg(Role::limit)->equals(kNoLimit); }

  // What a load gives, by components; nothing for a store.
  Values outcome(Value value) { return is_load() ? b_.components(value) : Values{}; }

  Values as_it_is() { return outcome(b_.emit(*access_, access_->type, access_->args())); }

  Values zero_where_disabled(Values values) {
    for (Value& value : values)
      value = b_.select(access_->arg(Role::enable), value, b_.constant(value->type.scalar, 0));
    return values;
  }

  Values either_way(Value condition, FunctionRef<Values()> quick, bool is_sure) {
    if (condition->equals(1)) return quick();
    const ValueSpan values = b_.if_else(condition, quick, [&] {
      if (is_sure) b_.unlikely();
      return as_it_is();
    });
    return {values.begin(), values.end()};
  }

  // All lanes have the same address. The last one that stores wins.
  Values at_one_address(Address address) {
    Value lanes = address.enable;
    if (!is_uniform(lanes))
      address.enable = is_load() && is_checked() ? b_.boolean(true) : b_.any_lane(lanes);
    if (is_load()) {
      const Values values =
          outcome(b_.load(access_->type, address, access_->space(), access_->align(), access_->access()));
      return is_uniform(lanes) ? values : zero_where_disabled(values);
    }
    Value whole = access_->arg(Role::value);
    Values values = b_.components(whole);
    for (Value& value : values) {
      if (is_uniform(whole) || is_uniform(value)) continue;
      value = b_.in_lane(value, is_uniform(lanes) ? b_.i32(b_.width - 1) : b_.ufind_msb(b_.lane_mask(lanes)));
    }
    b_.store(address, b_.vec(values), access_->space(), access_->align(), access_->access());
    return {};
  }

  // Lane 0 may be idle, with an offset that has wrapped below 0, and nothing will test it.
  Address anchored_at_end(Address address, const Windows& windows) {
    const int32_t last = windows.end() - static_cast<int32_t>(data_type(access_).bytes());
    Value offset = b_.u2u(Scalar::i64, b_.iadd(address.offset, last));
    return {b_.iadd(b_.iadd(address.base, offset), int64_t{windows.begin()} - last), b_.i32(-windows.begin()),
            address.limit, address.enable};
  }

  // `condition` says that the lanes' addresses are as the windows assume.
  Values through_windows(Address address, const Windows& windows, Value condition) {
    const bool is_sure = condition->equals(1);
    const bool is_partial = !is_uniform(address.enable);
    const bool is_raw = !is_checked() && access_->space() != Space::shared;
    if (is_raw && is_partial && !address.offset->is_constant()) address = anchored_at_end(address, windows);
    const bool ignores_enable = is_load() && is_partial && !windows.is_contiguous();
    if (ignores_enable) {
      if (!is_checked()) condition = b_.both(condition, b_.all_lanes(address.enable));
      address.enable = b_.boolean(true);
    }
    if (windows.reads_beyond_data() && is_checked()) {
      Value begin = b_.iadd(address.offset, windows.begin());
      Value room = b_.isub(address.limit, b_.umin(begin, address.limit));
      condition = b_.both(condition, b_.uge(room, windows.end() - windows.begin()));
    }
    auto quick = [&] {
      if (!is_load()) return windows.store(b_, address, access_->arg(Role::value)), Values{};
      const Values values = outcome(windows.load(b_, address, is_raw));
      return ignores_enable && is_checked() ? zero_where_disabled(values) : values;
    };
    return either_way(condition, quick, is_sure);
  }

  // Whether the enabled lanes of `value` have the likely shape. A constant added last cannot change that, so
  // neighbouring accesses come to share their test.
  Value has_shape(Value value, const LaneShape& shape, Value& first) {
    if (shape.is_certain) {
      first = first_lane(b_, uniformity_, value);
      return b_.boolean(true);
    }
    const bool is_displaced = value->op == Op::iadd && value->arg(1)->is_constant();
    Value varying = is_displaced ? value->arg(0) : value;
    first = b_.in_lane(varying, 0);
    Value matches = b_.ieq(varying, b_.iadd(first, b_.offsets(value->type.scalar, *shape.offsets)));
    if (is_displaced) first = b_.iadd(first, value->arg(1));
    return b_.all_lanes(b_.either(matches, b_.opposite(access_->arg(Role::enable))));
  }

  std::optional<Values> lower() {
    Address address = access_->address();
    const bool base_varies = !is_uniform(address.base);
    if (!is_uniform(address.limit) || (base_varies && (is_checked() || !is_uniform(address.offset))))
      return std::nullopt;
    if (!base_varies && is_uniform(address.offset)) {
      const bool is_plain =
          is_uniform(address.enable) && (is_load() || is_uniform(access_->arg(Role::value)));
      return is_plain ? std::nullopt : std::optional(at_one_address(address));
    }

    Value& varying = base_varies ? address.base : address.offset;
    const LaneShape shape = uniformity_.shape(varying);
    if (shape.offsets == nullptr) return std::nullopt;
    if (shape.offsets == &analysis::kSameInAllLanes) {
      Value condition = has_shape(varying, shape, varying);
      return either_way(
          condition, [&] { return at_one_address(address); }, false);
    }
    const std::optional<Windows> windows = Windows::plan(access_, *shape.offsets, b_.width);
    const bool is_raw = !is_checked() && access_->space() != Space::shared;
    if (!windows || (is_raw && windows->reads_beyond_data())) return std::nullopt;
    Value condition = has_shape(varying, shape, varying);
    if (base_varies) {
      address.base =
          b_.iadd(b_.iadd(address.base, b_.u2u(Scalar::i64, address.offset)), int64_t{windows->begin()});
      address.offset = b_.i32(-windows->begin());
    }
    return through_windows(address, *windows, condition);
  }

  LaneBuilder b_;
  const analysis::Uniformity uniformity_;
  Instr* access_ = nullptr;
};

}  // namespace

bool lower_accesses(Shader& shader, const Capabilities& caps) {
  // A window may reach past the last variable.
  if (shader.shared_size != 0) reserve_scratch(shader, 8 * caps.lanes);
  return AccessLowering(shader, caps).run();
}

bool drop_safe_limits(Shader& shader) {
  analysis::ValueRanges(shader, [&](const analysis::ValueRanges& ranges, Instr* instr) {
    if ((instr->op == Op::iadd || instr->op == Op::ishl) && instr->type == Scalar::i32 &&
        ranges.cannot_wrap(instr)) {
      instr->mode = instr->mode | Mode::no_wrap;
    }
    if (!instr->is(Trait::addressed) || instr->space() != Space::shared ||
        !instr->arg(Role::base)->is_constant())
      return;
    const Type type = instr->type.is_none() ? instr->arg(Role::value)->type : instr->type;
    const uint64_t bytes =
        type.bytes() *
        (instr->op == Op::load_lanes || instr->op == Op::store_lanes ? shader.invocations() : 1);
    if (ranges[instr->arg(Role::offset)].max + bytes <= ranges[instr->arg(Role::limit)].min) {
      instr->set_arg(Role::limit, shader.constant(Scalar::i32, kNoLimit));
    }
  });
  return true;
}

}  // namespace tessera::simd
