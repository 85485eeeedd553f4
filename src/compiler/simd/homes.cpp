#include "compiler/simd/homes.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <queue>

#include "util/bits.h"

namespace tessera::simd {

using namespace ir;

namespace {

// A uniform value or a mask.
constexpr uint32_t kScalarField = 8;

}  // namespace

void Homes::define(const Instr* value) { defined_at_[value] = now_ + 1; }

void Homes::need(Value value) {
  const uint32_t start = defined_at_[value];
  if (index_[value] == kNone) {
    index_[value] = homes_.size();
    homes_.push_back({value, index_[value], {{start, start}}});
  }
  uint32_t& end = homes_[index_[value]].live[0].end;
  end = std::max(end, now_);
  const auto loop = std::ranges::find_if(loops_, [&](const Loop& open) { return open.start >= start; });
  if (loop != loops_.end()) loop->used.push_back(index_[value]);
}

void Homes::enter_loop() { loops_.push_back({now_ + 1, {}}); }

void Homes::leave_loop() {
  for (uint32_t index : loops_.back().used) homes_[index].live[0].end = now_ + 1;
  loops_.pop_back();
}

void Homes::prefer_same(const Instr* value, const Instr* receiver, Op via) {
  preferences_.push_back({value, receiver, via});
}

uint32_t Homes::root(uint32_t index) const {
  while (homes_[index].parent != index) index = homes_[index].parent;
  return index;
}

void Homes::merge(uint32_t a, uint32_t b) {
  if (homes_[a].live.size() < homes_[b].live.size()) std::swap(a, b);
  std::vector<Interval> live;
  std::merge(homes_[a].live.begin(), homes_[a].live.end(), homes_[b].live.begin(), homes_[b].live.end(),
             std::back_inserter(live));
  auto overlap = [](const Interval& first, const Interval& second) { return first.end >= second.start; };
  if (a == b || homes_[a].component_size != homes_[b].component_size ||
      std::ranges::adjacent_find(live, overlap) != live.end())
    return;
  homes_[a].live = std::move(live);
  homes_[b].parent = a;
}

// A linear scan over the sets, each live from its first start to its last end.
uint32_t Homes::place_fields(bool vectors, uint32_t start) {
  std::vector<Home*> order;
  for (uint32_t i = 0; i < homes_.size(); ++i) {
    if (homes_[i].parent == i && (homes_[i].component_size > kScalarField) == vectors)
      order.push_back(&homes_[i]);
  }
  std::ranges::stable_sort(order, {}, [](const Home* home) { return home->live.front().start; });
  // For each size, the fields by when they fall free.
  using Field = std::pair<uint32_t, uint32_t>;
  std::map<uint32_t, std::priority_queue<Field, std::vector<Field>, std::greater<>>> fields;
  uint32_t end = start;
  for (Home* home : order) {
    const uint32_t size = home->component_size * home->value->type.components();
    auto& taken = fields[size];
    if (!taken.empty() && taken.top().first < home->live.front().start) {
      home->offset = taken.top().second;
      taken.pop();
    } else {
      home->offset = end;
      end += size;
    }
    taken.emplace(home->live.back().end, home->offset);
  }
  return end;
}

void Homes::allocate(const analysis::Uniformity& uniformity) {
  for (Home& home : homes_) {
    const Scalar type = home.value->type.scalar;
    const bool is_scalar = uniformity.is_uniform(home.value) || type == Scalar::boolean;
    home.component_size = is_scalar ? kScalarField : std::max(4U, byte_size(type)) * lanes_;
  }
  // Copies on a loop's back edge cost the most.
  std::stable_partition(preferences_.begin(), preferences_.end(),
                        [](const Preference& wish) { return wish.via == Op::continue_; });
  for (const Preference& wish : preferences_) {
    const bool are_alike = uniformity.is_uniform(wish.value) == uniformity.is_uniform(wish.receiver);
    if (are_alike) merge(root(index_[wish.value]), root(index_[wish.receiver]));
  }
  record_size_ = align_up(place_fields(false, place_fields(true, 0)), 4 * lanes_);
}

}  // namespace tessera::simd
