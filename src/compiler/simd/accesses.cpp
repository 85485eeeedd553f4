// Chooses the form of each load and store from what is known about its address: one scalar access, whole
// vectors, whole vectors after a test at run time, or else the gather or scatter that it already is.
#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"
#include "compiler/simd/windows.h"
#include "util/bits.h"

namespace tessera::simd {
namespace {

using namespace ir;
using analysis::LaneShape;

// A table of up to this many vectors is looked up in registers.
constexpr uint32_t kMaxTableVectors = 4;
constexpr unsigned kMaxScalarDepth = 8;
// Each second test adds code, so only this many loads get one.
constexpr uint32_t kMaxSecondTests = 24;

// Each method emits one way of making the access at hand, and returns what a load gives, by components.
class AccessLowering {
 public:
  AccessLowering(Shader& shader, const Capabilities& caps)
      : b_(shader, caps.lanes),
        vector_bytes_(4 * caps.lanes),
        uniformity_(shader, {.lanes = caps.lanes}),
        ranges_(shader) {}

  // Replacing a load would hide what is known about it from the accesses that it feeds, so that comes last.
  bool run() {
    Values accesses;
    for_each(b_.shader.body(), [&](Instr* instr) {
      if (instr->op == Op::load || instr->op == Op::store) accesses.push_back(instr);
    });
    std::vector<std::pair<Instr*, Value>> replacements;
    for (Instr* access : accesses) {
      access_ = access;
      if (is_scalar_already()) continue;
      b_.stand_in_for(access);
      const Values values = lower();
      replacements.emplace_back(access, is_load() ? b_.vec(values) : nullptr);
    }
    for (const auto& [access, value] : replacements) value ? access->replace_with(value) : access->remove();
    return !replacements.empty();
  }

 private:
  bool is_load() const { return access_->op == Op::load; }
  bool is_uniform(const Instr* value) const { return uniformity_.is_uniform(value); }
  bool is_checked() const { return !access_->arg(Role::limit)->equals(kNoLimit); }
  // Whether memory next to the access may not exist.
  bool is_raw() const { return !is_checked() && access_->space() != Space::shared; }
  bool is_scalar_already() const {
    return std::ranges::all_of(access_->args(), [&](const Instr* arg) { return is_uniform(arg); });
  }

  Value fits(Value offset, uint32_t bytes) {
    Value limit = access_->arg(Role::limit);
    return b_.ult(offset, b_.isub(b_.umax(limit, bytes - 1), bytes - 1));
  }

  Value in_all_enabled_lanes(Value condition) {
    return b_.all_lanes(b_.either(condition, b_.opposite(access_->arg(Role::enable))));
  }

  Values either_way(Value condition, FunctionRef<Values()> quick, FunctionRef<Values()> otherwise) {
    if (condition->equals(1)) return quick();
    const ValueSpan values = b_.if_else(condition, quick, otherwise);
    return {values.begin(), values.end()};
  }

  Values zero_unless(Value enable, Values values) {
    for (Value& value : values) value = b_.select(enable, value, b_.constant(value->type.scalar, 0));
    return values;
  }

  Values at(const Address& address, Type type, Value data) {
    const uint32_t align =
        type == data_type(access_) ? access_->align() : std::min(access_->align(), type.bytes());
    if (is_load()) return b_.components(b_.load(type, address, access_->space(), align, access_->access()));
    b_.store(address, data, access_->space(), align, access_->access());
    return {};
  }

  Values whole() {
    return at(access_->address(), data_type(access_), is_load() ? nullptr : access_->arg(Role::value));
  }

  Values by_components() {
    const Type type = data_type(access_);
    Values values;
    for (unsigned i = 0; i < type.rows; ++i) {
      const Values one = at(b_.advance(access_->address(), i * byte_size(type.scalar)), type.scalar,
                            is_load() ? nullptr : b_.extract(access_->arg(Role::value), i));
      values.insert(values.end(), one.begin(), one.end());
    }
    return values;
  }

  // A gather from one object keeps whatever bytes are in bounds if it is piecewise, so it can be of words.
  Values gathered() {
    const Type type = access_->type;
    if (type.bits() >= 32 || type.bytes() % 4 != 0) return whole();
    Value words = b_.load(Type(Scalar::i32, type.bytes() / 4), access_->address(), access_->space(),
                          access_->align(), access_->access());
    return b_.components(b_.reinterpret(words, type));
  }

  Values scattered() {
    if (is_load() && is_uniform(access_->arg(Role::base)) && is_uniform(access_->arg(Role::limit)))
      return gathered();
    if (!is_checked() || !opt::has_access(access_, Access::piecewise)) return whole();
    return either_way(
        in_all_enabled_lanes(fits(access_->arg(Role::offset), data_type(access_).bytes())),
        [&] { return whole(); }, [&] { return b_.unlikely(), by_components(); });
  }

  // The last lane that stores wins.
  Values at_one_address(Address address) {
    Value lanes = address.enable;
    if (!is_uniform(lanes))
      address.enable = is_load() && is_checked() ? b_.boolean(true) : b_.any_lane(lanes);
    if (is_load())
      return zero_unless(is_uniform(lanes) ? b_.boolean(true) : lanes, at(address, access_->type, nullptr));
    Value data = access_->arg(Role::value);
    Values values = b_.components(data);
    for (Value& value : values) {
      if (is_uniform(data) || is_uniform(value)) continue;
      value = b_.in_lane(value, is_uniform(lanes) ? b_.i32(b_.width - 1) : b_.ufind_msb(b_.lane_mask(lanes)));
    }
    return at(address, data->type, b_.vec(values));
  }

  Values at_one_address_per_run(const LaneShape& shape, std::span<const Address> runs) {
    Values values = at_one_address(runs[0]);
    for (uint32_t first = 1; first < b_.width; ++first) {
      if (shape.leader(first) != first) continue;
      runs = runs.subspan(1);
      const Values later = at_one_address(runs[0]);
      Value is_later = b_.constants(Scalar::boolean, [&](uint32_t lane) { return lane >= first; });
      for (size_t i = 0; i < values.size(); ++i) values[i] = b_.select(is_later, later[i], values[i]);
    }
    return values;
  }

  bool is_within_a_word() const {
    return is_load() && access_->type.bytes() <= std::min(4U, access_->align()) && !is_raw() &&
           !opt::has_access(access_, Access::ordered);
  }

  // Each lane's data is `distance` bytes into the words that start at the address.
  Values looked_up(Address address, uint32_t vectors, Value distance) {
    address.enable = b_.boolean(true);
    const Type type = access_->type;
    const Scalar word = type.bits() == 32 ? type.scalar : Scalar::i32;
    Values table(vectors);
    for (uint32_t i = 0; i < vectors; ++i) {
      table[i] =
          b_.load_lanes(word, b_.advance(address, i * vector_bytes_), access_->space(), 4, access_->access());
    }
    Value data = b_.looked_up(table, b_.ushr(distance, 2));
    if (type.bytes() < 4)
      data = b_.u2u(integer_of_size(type.bytes() * 8), b_.ushr(data, b_.ishl(b_.iand(distance, 3), 3)));
    return b_.components(b_.reinterpret(data, type));
  }

  std::optional<Values> from_small_table() {
    const Address address = access_->address();
    const bool is_shared = access_->space() == Space::shared;
    const uint64_t limit = address.limit->is_constant() ? address.limit->bits() : kNoLimit;
    const uint64_t end = ranges_[address.offset].max + access_->type.bytes();
    const uint64_t vectors = std::bit_ceil(divide_up(std::min(end, limit), vector_bytes_));
    // The last word of a buffer may be cut short.
    const bool has_whole_words = is_shared || access_->type.bytes() == 4 || limit % 4 == 0;
    if (!is_within_a_word() || vectors > kMaxTableVectors || !has_whole_words) return std::nullopt;
    const Address start{address.base, b_.i32(0), is_shared ? b_.i32(kNoLimit) : address.limit};
    Value enable =
        end <= limit ? address.enable : b_.both(address.enable, fits(address.offset, access_->type.bytes()));
    return zero_unless(enable, looked_up(start, vectors, address.offset));
  }

  // Lanes that lack their likely shape are often still close to lane 0: the same shape on another boundary,
  // or shuffled within a block.
  Values nearby_or_scattered(Value first, uint32_t likely_span) {
    const Address address = access_->address();
    const uint32_t reach = 2 * vector_bytes_;
    const bool may_read_any = is_checked() || address.enable->equals(1);
    if (!is_within_a_word() || !may_read_any || likely_span > vector_bytes_ ||
        second_tests_++ >= kMaxSecondTests)
      return scattered();
    Address start = address;
    start.offset = b_.iand(first, 0 - vector_bytes_);
    Value distance = b_.isub(address.offset, start.offset);
    Value is_near = in_all_enabled_lanes(b_.ult(distance, reach));
    if (is_checked() && access_->type.bytes() < 4) {
      is_near = b_.both(is_near, fits(start.offset, reach));
      start.limit = b_.i32(kNoLimit);
    }
    return either_way(
        is_near, [&] { return zero_unless(address.enable, looked_up(start, 2, distance)); },
        [&] { return scattered(); });
  }

  // One lane's value of an integer with a shape, computed in scalar registers.
  Value scalar_of(Value value, uint32_t lane, unsigned depth = 0) {
    if (is_uniform(value)) return value;
    if (value->op == Op::lanes) return value->arg(lane);
    const bool is_linear =
        value->op == Op::iadd || value->op == Op::isub || value->op == Op::imul || value->op == Op::ishl;
    if (!is_linear || !uniformity_.shape(value).holds || depth == kMaxScalarDepth)
      return b_.in_lane(value, lane);
    Value x = scalar_of(value->arg(0), lane, depth + 1), y = scalar_of(value->arg(1), lane, depth + 1);
    Value result = b_.alu(value->op, {x, y});
    if (result != x && result != y && !result->is_constant()) result->mode = value->mode;
    return result;
  }

  // Whether the enabled lanes have the shape. `firsts` gets the value of each run's first lane. A constant
  // added last cannot change the answer, so neighbouring accesses come to share their test.
  Value test_shape(Value value, const LaneShape& shape, Values& firsts) {
    const bool is_displaced = value->op == Op::iadd && value->arg(1)->is_constant();
    Value varying = is_displaced ? value->arg(0) : value;
    for (uint32_t lane = 0; lane < b_.width; ++lane) {
      if (shape.leader(lane) == lane)
        firsts.push_back(shape.holds ? scalar_of(value, lane) : b_.in_lane(varying, lane));
    }
    if (shape.holds) return b_.boolean(true);
    Value leaders = firsts.size() == 1
                        ? firsts[0]
                        : b_.rearranged(varying, [&](uint32_t lane) { return shape.leader(lane); });
    Value offsets =
        b_.constants(value->type.scalar, [&](uint32_t lane) { return shape.offset_in_run(lane); });
    for (Value& first : firsts) first = is_displaced ? b_.iadd(first, value->arg(1)) : first;
    return in_all_enabled_lanes(b_.ieq(varying, b_.iadd(leaders, offsets)));
  }

  // Nothing will test a raw offset, and lane 0 may be idle with one that has wrapped below 0. So the address
  // is taken from the last lane's.
  Address anchored(const Address& address, const Windows& windows) {
    const int32_t last =
        address.offset->is_constant() ? 0 : windows.end() - static_cast<int32_t>(data_type(access_).bytes());
    Value place = b_.iadd(address.base, b_.u2u(Scalar::i64, b_.iadd(address.offset, last)));
    return {b_.iadd(place, int64_t{windows.begin()} - last), b_.i32(-windows.begin()), address.limit,
            address.enable};
  }

  // What else must hold for the windows to be safe and exact. Adapts the addresses to them.
  Value fit_windows(const Windows& windows, std::span<Address> runs) {
    Value enable = access_->arg(Role::enable), condition = b_.boolean(true);
    if (is_raw() && (!is_uniform(enable) || !is_uniform(access_->arg(Role::base))))
      runs[0] = anchored(runs[0], windows);
    if (is_load() && !is_uniform(enable) && !windows.is_contiguous()) {
      if (!is_checked()) condition = b_.all_lanes(enable);
      for (Address& run : runs) run.enable = b_.boolean(true);
    }
    const bool joins_pieces = windows.joins_components() && opt::has_access(access_, Access::piecewise);
    if (!is_checked() || !(windows.reads_beyond_data() || joins_pieces)) return condition;
    for (const Address& run : runs) {
      condition = b_.both(condition, fits(b_.iadd(run.offset, windows.begin()), windows.longest_run()));
    }
    return condition;
  }

  Values through_windows(const Windows& windows, std::span<const Address> runs) {
    if (!is_load()) return windows.store(b_, runs, access_->arg(Role::value)), Values{};
    Value enable = access_->arg(Role::enable);
    const bool has_ignored_enable = runs[0].enable != enable && is_checked();
    return zero_unless(has_ignored_enable ? enable : b_.boolean(true),
                       b_.components(windows.load(b_, runs, is_raw())));
  }

  Values with_shape(Value Address::*varying, const LaneShape& shape, const std::optional<Windows>& windows) {
    const Address address = access_->address();
    Values firsts;
    Value condition = test_shape(address.*varying, shape, firsts);
    std::vector<Address> runs(firsts.size(), address);
    for (size_t i = 0; i < runs.size(); ++i) runs[i].*varying = firsts[i];
    if (windows) condition = b_.both(condition, fit_windows(*windows, runs));
    auto quick = [&] {
      return windows ? through_windows(*windows, runs) : at_one_address_per_run(shape, runs);
    };
    return either_way(condition, quick, [&] {
      if (shape.holds) b_.unlikely();
      if (shape.holds || shape.run_starts != 0 || varying == &Address::base) return scattered();
      return nearby_or_scattered(firsts[0], windows ? windows->longest_run() : 0);
    });
  }

  Values lower() {
    const Address address = access_->address();
    const bool base_varies = !is_uniform(address.base);
    if (!is_uniform(address.limit) || (base_varies && (is_checked() || !is_uniform(address.offset))))
      return scattered();
    if (!base_varies && is_uniform(address.offset)) return at_one_address(address);

    const auto varying = base_varies ? &Address::base : &Address::offset;
    const LaneShape shape = uniformity_.shape(address.*varying);
    if (!shape.is_certain() && !base_varies) {
      if (std::optional<Values> values = from_small_table()) return *values;
    }
    if (shape.offsets == nullptr || (!shape.holds && is_cold(access_))) return scattered();
    if (shape.is_flat() || (is_load() && is_checked() && shape.offsets == &analysis::kSameInAllLanes))
      return with_shape(varying, shape, std::nullopt);
    const std::optional<Windows> windows = Windows::plan(access_, shape, b_.width);
    if (!windows || (is_raw() && (windows->reads_beyond_data() || shape.run_starts != 0))) return scattered();
    // A gather of words finds out by itself that its lanes are close together, in far less code.
    const bool is_close = is_load() && !is_raw() && !windows->is_contiguous() && shape.run_starts == 0 &&
                          access_->type.bytes() <= 4 && windows->longest_run() <= 2 * vector_bytes_;
    return is_close && !shape.is_certain() ? scattered() : with_shape(varying, shape, windows);
  }

  LaneBuilder b_;
  const uint32_t vector_bytes_;
  const analysis::Uniformity uniformity_;
  const analysis::ValueRanges ranges_;
  Instr* access_ = nullptr;
  uint32_t second_tests_ = 0;
};

}  // namespace

bool lower_accesses(Shader& shader, const Capabilities& caps) {
  // A window or a table may reach past the last variable.
  if (shader.shared_size != 0) reserve_scratch(shader, kMaxTableVectors * 4 * caps.lanes);
  return AccessLowering(shader, caps).run();
}

}  // namespace tessera::simd
