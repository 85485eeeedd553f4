// Builds live ranges, and merges those that a copy would otherwise connect, hottest first.
#include "compiler/backend/webs.h"

#include <algorithm>

namespace tessera::backend {
namespace {

constexpr uint8_t kPinnedWeight = 255;

// One point for the parameters, and one for the arguments.
uint32_t points_in(const Block& block) { return static_cast<uint32_t>(2 * block.instructions.size() + 2); }

}  // namespace

Webs::Webs(Function& function, const Liveness& liveness) : webs(function.value_count()), function_(function) {
  for (const Block* block : function.blocks) point_count += points_in(*block);
  ValueSet live(function);
  block_start_ = point_count;
  for (size_t i = function.blocks.size(); i-- > 0;) {
    const Block& block = *function.blocks[i];
    uint32_t end = block_start_;
    block_start_ -= points_in(block);
    weight_ = block.cold ? 0 : static_cast<uint8_t>(std::min(block.loop_depth, 100U) + 1);
    for (Value value : liveness.changes(Liveness::exit(block) + 1)) {
      live.contains(value) ? close(value, end, live) : open(value, end, live);
    }
    scan(block, end, live);
  }
  while (!live.values().empty()) close(live.values().back(), 0, live);
  std::reverse(affinities_.begin(), affinities_.end());
  std::stable_sort(affinities_.begin(), affinities_.end(), [](const Affinity& a, const Affinity& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.reason < b.reason;
  });
  for (const Affinity& affinity : affinities_) coalesce(affinity);
}

void Webs::scan(const Block& block, uint32_t end, ValueSet& live) {
  for (size_t i = 0; i < block.arguments.size(); ++i) {
    open(block.arguments[i], end, live);
    add_affinity(Reason::argument, block.successors[0]->parameters[i], block.arguments[i]);
  }
  for (size_t i = block.instructions.size(); i-- > 0;) {
    Instruction& instruction = *block.instructions[i];
    auto point = static_cast<uint32_t>(block_start_ + 1 + 2 * i);
    scan_results(instruction, point, live);
    for_each_value(instruction.sources(), [&](Value value) {
      mention(value);
      open(value, point + 1, live);
    });
    note_affinities(instruction, point);
  }
  for (Value parameter : block.parameters) {
    mention(parameter).carried = true;
    open(parameter, block_start_ + 1, live);
    close(parameter, block_start_, live);
  }
}

void Webs::scan_results(const Instruction& instruction, uint32_t point, ValueSet& live) {
  for (unsigned i = 0; i < instruction.result_count; ++i) {
    const Operand& result = instruction.result(i);
    uint32_t start = result.early_clobber && !tied_source(instruction, i) ? point : point + 1;
    std::span<const Value> values = result.values();
    for (unsigned j = 0; j < values.size(); ++j) {
      mention(values[j]);
      open(values[j], point + 2, live);
      close(values[j], start, live);
      if (result.width == 1) continue;
      link(values[j].index(), j ? values[j - 1].index() : kNone, j,
           tuple_alignment(function_.isa.files[result.file()], result.width));
    }
  }
}

void Webs::note_affinities(Instruction& instruction, uint32_t point) {
  for (Operand& operand : instruction.operands()) {
    if (operand.fixed && operand.is_value()) webs[operand.values()[0].index()].fixed = operand.reg;
  }
  for (Operand& source : instruction.sources()) {
    if (!source.is_value()) continue;
    for (unsigned i = 0; i < source.width && source.tied != Operand::kUntied; ++i) {
      add_affinity(Reason::tied, instruction.result(source.tied).values()[i], source.values()[i]);
    }
    if (source.width == 1) continue;
    auto first = static_cast<uint32_t>(webs.size());
    webs.resize(first + source.width, {.weight = weight_, .file = source.file()});
    unsigned alignment = tuple_alignment(function_.isa.files[source.file()], source.width);
    for (unsigned i = 0; i < source.width; ++i) link(first + i, i ? first + i - 1 : kNone, i, alignment);
    uint8_t weight = function_.is_pinned(source.tuple[0]) ? kPinnedWeight : weight_;
    affinities_.push_back({weight, Reason::tuple, static_cast<uint32_t>(tuples.size())});
    tuples.push_back({&source, first, point});
  }
  if (instruction.opcode == kCopy && instruction.source(0).is_value() && instruction.result().is_value()) {
    add_affinity(Reason::copy, instruction.result().value, instruction.source(0).value);
  } else if (instruction.has(kCommutable) && instruction.result_count && instruction.result().is_value()) {
    affinities_.push_back({weight_, Reason::commutable, static_cast<uint32_t>(commutable_.size())});
    commutable_.push_back(&instruction);
  }
}

void Webs::add_affinity(Reason reason, Value a, Value b) {
  if (a.file() != b.file()) return;
  uint8_t weight = function_.is_pinned(a) && function_.is_pinned(b) ? kPinnedWeight : weight_;
  affinities_.push_back({weight, reason, a.index(), b.index()});
}

Webs::Web& Webs::mention(Value value) {
  Web& web = webs[value.index()];
  web.file = value.file();
  web.pinned = function_.is_pinned(value);
  web.weight = std::max(web.weight, weight_);
  return web;
}

// The scan runs backwards, so a segment's start is known only when it is closed.
void Webs::open(Value value, uint32_t end, ValueSet& live) {
  uint32_t& first = webs[value.index()].segments;
  if (!live.insert(value) || (first != kNone && segments[first].start <= end)) return;
  segments.push_back({end, end, first});
  first = static_cast<uint32_t>(segments.size() - 1);
}

void Webs::close(Value value, uint32_t start, ValueSet& live) {
  live.erase(value);
  segments[webs[value.index()].segments].start = start;
}

void Webs::link(uint32_t web, uint32_t below, unsigned position, unsigned alignment) {
  webs[web].alignment = static_cast<uint8_t>(alignment);
  webs[web].phase = static_cast<uint8_t>(position % alignment);
  webs[web].below = below;
  if (below != kNone) webs[below].above = web;
}

void Webs::coalesce(const Affinity& affinity) {
  switch (affinity.reason) {
    case Reason::tuple: coalesce_tuple(tuples[affinity.subject]); break;
    case Reason::commutable: coalesce_commutable(*commutable_[affinity.subject]); break;
    default: merge(affinity.subject, affinity.other);
  }
}

void Webs::coalesce_tuple(const Tuple& tuple) {
  for (unsigned i = 0; i < tuple.operand->width; ++i) {
    if (merge(tuple.first_web + i, tuple.operand->tuple[i].index())) continue;
    // The value will be copied in, so keep the place free.
    segments.push_back({tuple.point, tuple.point + 1, kNone});
    auto moment = static_cast<uint32_t>(segments.size() - 1);
    Web& web = webs[find(tuple.first_web + i)];
    if (!overlap(web.segments, moment)) web.segments = splice(web.segments, moment);
  }
}

// A running sum must stay in its parameter's register, even where a factor dies too.
void Webs::coalesce_commutable(const Instruction& instruction) {
  Value result = instruction.result().values()[0];
  for (bool carried : {true, false}) {
    for (size_t i = instruction.source_count; i-- > 0;) {
      const Operand& source = instruction.source(i);
      if (!source.is_value() || source.file() != result.file() || source.guard) continue;
      uint32_t web = find(source.values()[0].index());
      if (webs[web].carried == carried && merge(web, result.index())) return;
    }
  }
}

// Merges the neighbours too. One chain must lie within the other, or sliding windows would grow without end.
bool Webs::merge(uint32_t a, uint32_t b) {
  a = find(a);
  b = find(b);
  if (a == b) return true;
  while (webs[a].below != kNone && webs[b].below != kNone) {
    a = find(webs[a].below);
    b = find(webs[b].below);
  }
  uint32_t top_a = a;
  uint32_t top_b = b;
  for (;; top_a = find(webs[top_a].above), top_b = find(webs[top_b].above)) {
    if (!compatible(webs[top_a], webs[top_b])) return false;
    if (webs[top_a].above == kNone || webs[top_b].above == kNone) break;
  }
  bool a_sticks_out = webs[a].below != kNone || webs[top_a].above != kNone;
  bool b_sticks_out = webs[b].below != kNone || webs[top_b].above != kNone;
  if (a_sticks_out && b_sticks_out) return false;
  if (b_sticks_out) std::swap(a, b);
  for (; b != kNone; a = find(webs[a].above), b = find(webs[b].above)) absorb(a, b);
  return true;
}

bool Webs::compatible(const Web& a, const Web& b) const {
  unsigned alignment = std::min(a.alignment, b.alignment);
  if (a.phase % alignment != b.phase % alignment) return false;
  if (a.fixed != b.fixed && a.fixed != kNoRegister && b.fixed != kNoRegister) return false;
  return !overlap(a.segments, b.segments);
}

bool Webs::overlap(uint32_t a, uint32_t b) const {
  while (a != kNone && b != kNone) {
    if (segments[a].start > segments[b].start) std::swap(a, b);
    if (segments[b].start < segments[a].end) return true;
    a = segments[a].next;
  }
  return false;
}

uint32_t Webs::splice(uint32_t a, uint32_t b) {
  uint32_t first = kNone;
  uint32_t last = kNone;
  while (a != kNone || b != kNone) {
    if (a == kNone || (b != kNone && segments[b].start < segments[a].start)) std::swap(a, b);
    uint32_t taken = a;
    a = segments[a].next;
    if (last != kNone && segments[last].end == segments[taken].start) {
      segments[last].end = segments[taken].end;
    } else {
      (last == kNone ? first : segments[last].next) = taken;
      last = taken;
    }
    segments[last].next = kNone;
  }
  return first;
}

void Webs::absorb(uint32_t kept, uint32_t absorbed) {
  Web& web = webs[kept];
  const Web& other = webs[absorbed];
  web.segments = splice(web.segments, other.segments);
  web.fixed = std::min(web.fixed, other.fixed);
  if (other.alignment > web.alignment) {
    web.alignment = other.alignment;
    web.phase = other.phase;
  }
  web.weight = std::max(web.weight, other.weight);
  web.pinned |= other.pinned;
  web.carried |= other.carried;
  sets_.unite(kept, absorbed);
}

}  // namespace tessera::backend
