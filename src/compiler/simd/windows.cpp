#include "compiler/simd/windows.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "util/bits.h"

namespace tessera::simd {

using namespace ir;

namespace {

// Runs are planned as if they were this far apart, and are much shorter.
constexpr int32_t kRunSpacing = 1 << 26;

// Sorts vectors that hold `vectors.size()` fields of each lane in turn into one vector for each field. Each
// round separates the even from the odd, at the cost of one permute per vector.
Values deinterleave(LaneBuilder& b, ValueSpan vectors) {
  if (vectors.size() == 1) return {vectors[0]};
  Values fields(vectors.size());
  for (uint32_t parity = 0; parity < 2; ++parity) {
    Values half;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      half.push_back(
          b.rearranged(vectors[i], vectors[i + 1], [&](uint32_t lane) { return 2 * lane + parity; }));
    }
    half = deinterleave(b, half);
    for (size_t i = 0; i < half.size(); ++i) fields[2 * i + parity] = half[i];
  }
  return fields;
}

Values interleave(LaneBuilder& b, ValueSpan fields) {
  if (fields.size() == 1) return {fields[0]};
  Values halves[2];
  for (size_t i = 0; i < fields.size(); ++i) halves[i % 2].push_back(fields[i]);
  const Values even = interleave(b, halves[0]), odd = interleave(b, halves[1]);
  Values vectors;
  for (size_t i = 0; i < fields.size(); ++i) {
    auto source = [&](uint32_t lane) { return lane % 2 * b.width + (i % 2 * b.width + lane) / 2; };
    vectors.push_back(b.rearranged(even[i / 2], odd[i / 2], source));
  }
  return vectors;
}

}  // namespace

Type data_type(const Instr* access) {
  return access->op == Op::load ? access->type : access->arg(Role::value)->type;
}

Windows::Windows(const Instr* access, const analysis::LaneOffsets& offsets, uint32_t lanes, uint32_t unit)
    : access_(access),
      type_(data_type(access)),
      lanes_(lanes),
      unit_(unit),
      unit_type_(unit == byte_size(type_.scalar) ? type_.scalar : integer_of_size(unit * 8)),
      begin_(*std::min_element(offsets.begin(), offsets.begin() + lanes)) {
  std::vector<uint32_t> touched;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const uint32_t position = positions_.emplace_back(offsets[lane] - begin_);
    is_contiguous_ &= type_.bytes() == unit && position == lane * unit;
    reads_beyond_data_ |= position % unit != 0 || type_.bytes() % unit != 0;
    parts_ = std::max(parts_, divide_up(position % unit + type_.bytes(), unit));
    for (uint32_t at = position / unit; at * unit < position + type_.bytes(); ++at) touched.push_back(at);
  }
  std::ranges::sort(touched);
  has_overlap_ = std::ranges::adjacent_find(touched) != touched.end();
  for (uint32_t at : touched) {
    if (starts_.empty() || at >= starts_.back() + lanes) starts_.push_back(at);
  }
  last_unit_ = touched.back();
}

std::optional<Windows> Windows::plan(const Instr* access, const analysis::LaneShape& shape, uint32_t lanes) {
  const Type type = data_type(access);
  const uint32_t element = byte_size(type.scalar);
  analysis::LaneOffsets offsets{};
  uint32_t alignment = 0;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const int64_t offset = shape.offset_in_run(lane);
    if (std::abs(offset) >= kRunSpacing / 4 || (offset < 0 && shape.run_starts != 0)) return std::nullopt;
    offsets[lane] =
        static_cast<int32_t>(offset) + std::popcount(shape.run_starts & low_mask(lane + 1)) * kRunSpacing;
    alignment |= offset;
  }
  if (alignment % std::min(element, 4U) != 0) return std::nullopt;
  if (const Windows whole(access, offsets, lanes, element); whole.is_contiguous()) return whole;

  std::optional<Windows> best;
  for (uint32_t unit : {4U, element}) {
    if (unit == 8 || (best && unit == 4)) break;
    Windows candidate(access, offsets, lanes, unit);
    // Of lanes that share a place, which one stores would depend on which are enabled.
    const bool has_rivals = candidate.has_overlap_ && !access->arg(Role::enable)->is_constant();
    if (access->op == Op::store && (candidate.reads_beyond_data() || has_rivals)) continue;
    if (!best || candidate.cost() < best->cost()) best = std::move(candidate);
  }
  // A gather takes a load and an insert for each lane, and a transpose for each 16 bytes of a vector.
  const uint32_t gathering = type.bytes() <= 4 ? 2 * lanes : 3 * lanes * divide_up(type.bytes(), 16);
  return best && best->cost() <= gathering ? best : std::nullopt;
}

uint32_t Windows::longest_run() const {
  uint32_t last = 0;
  for (uint32_t position : positions_) last = std::max(last, position % kRunSpacing);
  return align_up(last + type_.bytes(), unit_);
}

uint32_t Windows::cost() const {
  const uint32_t count = starts_.size();
  const uint32_t permutes =
      is_interleaved() ? parts_ * std::bit_width(count - 1) : parts_ * std::max(1U, count - 1);
  return count * (access_->op == Op::store ? 3 : 2) + permutes + (reads_beyond_data_ ? 2 + type_.rows : 0);
}

// Whether the lanes' data are evenly spaced, and as many windows as there are units from one to the next.
bool Windows::is_interleaved() const {
  const uint32_t stride = positions_[1] / unit_;
  if (!std::has_single_bit(stride) || stride != starts_.size() || parts_ > stride) return false;
  for (uint32_t lane = 0; lane < lanes_; ++lane) {
    if (positions_[lane] != lane * stride * unit_) return false;
  }
  return stride <= lanes_;
}

uint32_t Windows::place(uint32_t lane, uint32_t part) const {
  const uint32_t last = (positions_[lane] + type_.bytes() - 1) / unit_;
  const uint32_t at = std::min(positions_[lane] / unit_ + part, last);
  const auto index = static_cast<uint32_t>(std::ranges::upper_bound(starts_, at) - starts_.begin() - 1);
  return index * lanes_ + at - starts_[index];
}

Address Windows::window(LaneBuilder& b, std::span<const Address> runs, size_t index) const {
  Address address = runs[starts_[index] * unit_ / kRunSpacing];
  const int32_t displacement = begin_ + static_cast<int32_t>(starts_[index] * unit_ % kRunSpacing);
  if (address.limit->equals(kNoLimit) && begin_ == 0) {
    address.base = b.iadd(address.base, displacement);
    return address;
  }
  return b.advance(address, displacement);
}

// One component of data narrower than the words that hold it.
Value Windows::narrowed(LaneBuilder& b, ValueSpan words, unsigned component) const {
  auto byte = [&](uint32_t lane) { return positions_[lane] % 4 + component * byte_size(type_.scalar); };
  const uint32_t first = component * byte_size(type_.scalar) / 4;
  Value is_first = b.constants(Scalar::boolean, [&](uint32_t lane) { return byte(lane) / 4 == first; });
  Value word = is_first->equals(1) ? words[first] : b.select(is_first, words[first], words[first + 1]);
  Value shifted = b.ushr(word, b.constants(Scalar::i32, [&](uint32_t lane) { return byte(lane) % 4 * 8; }));
  return b.bitcast(type_.scalar, b.u2u(integer_of_size(type_.bits()), shifted));
}

Value Windows::load(LaneBuilder& b, std::span<const Address> runs, bool is_tight) const {
  Values vectors;
  for (size_t i = 0; i < starts_.size(); ++i) {
    Address at = window(b, runs, i);
    if (is_tight) {
      auto is_needed = [&](uint32_t lane) {
        for (uint32_t other = 0; other < lanes_; ++other) {
          if (place(other, parts_ - 1) >= i * lanes_ + lane && place(other, 0) < (i + 1) * lanes_)
            return true;
        }
        return false;
      };
      at.enable = b.both(at.enable, b.constants(Scalar::boolean, is_needed));
    }
    vectors.push_back(
        b.load_lanes(unit_type_, at, access_->space(), std::min(access_->align(), unit_), access_->access()));
  }
  Values units = is_interleaved() ? deinterleave(b, vectors) : Values{};
  for (uint32_t part = units.size(); part < parts_; ++part) {
    units.push_back(b.gathered(vectors, [&](uint32_t lane) { return place(lane, part); }));
  }
  units.resize(parts_);
  if (!reads_beyond_data_) return b.reinterpret(b.vec(units), type_);
  Values components(type_.rows);
  for (unsigned i = 0; i < components.size(); ++i) components[i] = narrowed(b, units, i);
  return b.vec(components);
}

void Windows::store(LaneBuilder& b, std::span<const Address> runs, Value value) const {
  const Values units = b.components(b.reinterpret(value, Type(unit_type_, parts_)));
  const bool is_dense = is_interleaved() && parts_ == starts_.size();
  const Values dense = is_dense ? interleave(b, units) : Values{};
  // For each place, the unit that goes there: its part times the number of lanes, plus its lane.
  constexpr uint32_t kNone = UINT32_MAX;
  std::vector<uint32_t> sources(starts_.size() * lanes_, kNone);
  for (uint32_t lane = 0; lane < lanes_; ++lane) {
    for (uint32_t part = 0; part < parts_; ++part) sources[place(lane, part)] = part * lanes_ + lane;
  }
  Value flags = is_contiguous_ || runs[0].enable->is_constant() ? nullptr : b.select(runs[0].enable, -1, 0);
  for (size_t i = 0; i < starts_.size(); ++i) {
    const uint32_t* mine = &sources[i * lanes_];
    auto source = [&](uint32_t lane) { return mine[lane] != kNone ? mine[lane] : mine[0]; };
    Address at = window(b, runs, i);
    if (flags)
      at.enable = b.ine(b.rearranged(flags, [&](uint32_t lane) { return source(lane) % lanes_; }), 0);
    at.enable =
        b.both(at.enable, b.constants(Scalar::boolean, [&](uint32_t lane) { return mine[lane] != kNone; }));
    b.store_lanes(at, is_dense ? dense[i] : b.gathered(units, source), access_->space(),
                  std::min(access_->align(), unit_), access_->access());
  }
}

}  // namespace tessera::simd
