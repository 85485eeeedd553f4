// Packs chains of webs into registers, first fit, the hardest to place first.
#include <algorithm>
#include <queue>
#include <tuple>

#include "compiler/backend/allocation.h"
#include "compiler/backend/webs.h"
#include "util/bits.h"

namespace tessera::backend {
namespace {

// Moves between slots take two more.
constexpr uint32_t kMaxSlots = kNoRegister - 2;

// The program points at which one register is taken.
class Timeline {
 public:
  bool is_free(uint32_t start, uint32_t end) const {
    for (uint32_t word = start / 64; word * 64 < end && word < words_.size(); ++word) {
      if (words_[word] & mask(word, start, end)) return false;
    }
    return true;
  }

  void take(uint32_t start, uint32_t end) {
    if (words_.size() * 64 < end) words_.resize(divide_up(end, 64));
    for (uint32_t word = start / 64; word * 64 < end; ++word) words_[word] |= mask(word, start, end);
  }

 private:
  static uint64_t mask(uint32_t word, uint32_t start, uint32_t end) {
    return low_mask(end - word * 64) & ~low_mask(start > word * 64 ? start % 64 : 0);
  }

  std::vector<uint64_t> words_;
};

struct Chain {
  uint32_t bottom;
  uint32_t width = 0;
  uint32_t start = UINT32_MAX;
  uint32_t fixed = kNoRegister;
  uint8_t alignment = 1;
  uint8_t phase = 0;
  uint8_t weight = 0;
  bool pinned = false;

  auto priority() const { return std::tuple(!pinned, fixed == kNoRegister, ~width, ~weight, start, bottom); }
};

class Planner {
 public:
  Planner(Function& function, const Liveness& liveness, const PerFile& limits)
      : function_(function), limits_(limits), webs_(function, liveness) {}

  Plan run() {
    plan_.registers.assign(webs_.webs.size(), kNoRegister);
    std::vector<Chain> chains;
    std::vector<Event> spilled;
    for (uint32_t web = 1; web < webs_.webs.size(); ++web) {
      const Webs::Web& found = webs_.webs[web];
      if (webs_.find(web) != web || found.below != Webs::kNone) continue;
      if (!function_.isa.files[found.file].is_memory()) {
        chains.push_back(describe(web));
      } else if (found.segments != Webs::kNone) {
        spilled.emplace_back(webs_.segments[found.segments].start, web);
      }
    }
    place_slots(spilled);
    std::sort(chains.begin(), chains.end(),
              [](const Chain& a, const Chain& b) { return a.priority() < b.priority(); });
    for (const Chain& chain : chains) place(chain);

    plan_.webs.resize(function_.value_count());
    for (uint32_t index = 0; index < plan_.webs.size(); ++index) plan_.webs[index] = webs_.find(index);
    for (const Webs::Tuple& tuple : webs_.tuples) {
      if (!tuple.operand->fixed) tuple.operand->reg = plan_.registers[webs_.find(tuple.first_web)];
    }
    return std::move(plan_);
  }

 private:
  // A program point and a web.
  using Event = std::pair<uint32_t, uint32_t>;

  uint32_t above(uint32_t web) { return webs_.find(webs_.webs[web].above); }

  // Slots are many and cheap, so a linear scan that ignores the holes in a range will do.
  void place_slots(std::vector<Event>& starts) {
    std::sort(starts.begin(), starts.end());
    std::priority_queue<Event, std::vector<Event>, std::greater<>> ends;
    std::array<std::vector<uint16_t>, kMaxFiles> free;
    for (const auto& [start, web] : starts) {
      for (; !ends.empty() && ends.top().first <= start; ends.pop()) {
        free[webs_.webs[ends.top().second].file].push_back(plan_.registers[ends.top().second]);
      }
      const File file = webs_.webs[web].file;
      if (free[file].empty()) free[file].push_back(static_cast<uint16_t>(plan_.slot_counts[file]++));
      if (plan_.slot_counts[file] > kMaxSlots) throw Exhausted{file};
      plan_.registers[web] = free[file].back();
      free[file].pop_back();
      uint32_t last = webs_.webs[web].segments;
      while (webs_.segments[last].next != Webs::kNone) last = webs_.segments[last].next;
      ends.emplace(webs_.segments[last].end, web);
    }
  }

  Chain describe(uint32_t bottom) {
    Chain chain{bottom};
    for (uint32_t index = bottom; index != Webs::kNone; index = above(index), ++chain.width) {
      const Webs::Web& web = webs_.webs[index];
      if (web.segments != Webs::kNone)
        chain.start = std::min(chain.start, webs_.segments[web.segments].start);
      if (web.fixed != kNoRegister && web.fixed >= chain.width) chain.fixed = web.fixed - chain.width;
      if (web.alignment > chain.alignment) {
        chain.alignment = web.alignment;
        chain.phase = static_cast<uint8_t>((web.phase - chain.width) % web.alignment);
      }
      chain.weight = std::max(chain.weight, web.weight);
      chain.pinned |= web.pinned;
    }
    return chain;
  }

  void place(const Chain& chain) {
    if (chain.start == UINT32_MAX) return;
    File file = webs_.webs[chain.bottom].file;
    const uint32_t limit = limits_[file];
    if (chain.fixed + chain.width <= limit && try_place(chain, file, chain.fixed)) return;
    for (uint32_t base = chain.phase; base + chain.width <= limit; base += chain.alignment) {
      if (try_place(chain, file, base)) return;
    }
    if (chain.pinned) throw Exhausted{file};
  }

  bool try_place(const Chain& chain, File file, uint32_t base) {
    std::vector<Timeline>& timelines = timelines_[file];
    if (timelines.size() < base + chain.width) timelines.resize(base + chain.width);
    for (uint32_t web = chain.bottom, reg = base; web != Webs::kNone; web = above(web), ++reg) {
      if (is_reserved(function_.isa.files[file], reg)) return false;
      for (uint32_t i = webs_.webs[web].segments; i != Webs::kNone; i = webs_.segments[i].next) {
        if (!timelines[reg].is_free(webs_.segments[i].start, webs_.segments[i].end)) return false;
      }
    }
    for (uint32_t web = chain.bottom, reg = base; web != Webs::kNone; web = above(web), ++reg) {
      plan_.registers[web] = static_cast<uint16_t>(reg);
      for (uint32_t i = webs_.webs[web].segments; i != Webs::kNone; i = webs_.segments[i].next) {
        timelines[reg].take(webs_.segments[i].start, webs_.segments[i].end);
      }
    }
    return true;
  }

  Function& function_;
  const PerFile& limits_;
  Webs webs_;
  Plan plan_;
  std::array<std::vector<Timeline>, kMaxFiles> timelines_;
};

}  // namespace

Plan plan_registers(Function& function, const Liveness& liveness, const PerFile& limits) {
  return Planner(function, liveness, limits).run();
}

}  // namespace tessera::backend
