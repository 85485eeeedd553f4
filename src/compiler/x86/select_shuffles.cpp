// Selects moves between lanes. A fixed pattern gets the cheapest shuffle that has it.
#include <algorithm>
#include <optional>

#include "compiler/x86/selector.h"

namespace tessera::x86 {
namespace {

using enum Opcode;

// A shuffle of two registers with an immediate control. Sources count through the first, then the second.
struct Combiner {
  Opcode opcode;
  int control;

  unsigned source(unsigned lane, unsigned lanes) const {
    unsigned quad = lane & ~3u, within = lane & 3;
    switch (opcode) {
      case vshufps: return within / 2 * lanes + quad + (control >> 2 * within & 3);
      case vpunpckldq: return within % 2 * lanes + quad + within / 2;
      case vpunpckhdq: return within % 2 * lanes + quad + within / 2 + 2;
      case vperm2i128: return (control >> quad & 3) * 4 + within;
      default: return (control >> lane & 1) * lanes + lane;
    }
  }
};

// The control of a shuffle that treats each 16 bytes alike, if the first 16 can be had that way.
int quad_control(const LaneValues& from) {
  int control = 0;
  for (unsigned lane = 0; lane < 4; ++lane) control |= static_cast<int>(from[lane] & 3) << 2 * lane;
  return control;
}

// Where the combiner puts each wanted source, unless it loses one.
std::optional<LaneValues> places_after(const Combiner& combiner, const LaneValues& from, unsigned lanes) {
  LaneValues places{};
  for (unsigned lane = 0; lane < lanes; ++lane) {
    unsigned place = lane;
    for (unsigned tries = 0; combiner.source(place, lanes) != from[lane]; place = (place + 1) % lanes)
      if (++tries == lanes) return {};
    places[lane] = place;
  }
  return places;
}

}  // namespace

Value Selector::select_read_lane(ir::Value instr) {
  Value value = word(instr->arg(0));
  ir::Value index = instr->arg(1);
  return index->equals(0) ? b_.vector(vpbroadcastd, {value}) : b_.vector(vpermd, {word(index), value});
}

Value Selector::select_permute(ir::Value instr) {
  unsigned sources = instr->arg_count() - 1;
  Value a = word(instr->arg(0)), b = word(instr->arg(sources - 1));
  if (LaneValues from; known_lanes(instr->arg(sources), from)) {
    for (uint64_t& lane : from) lane %= (a == b ? 1 : 2) * b_.lanes();
    return a == b ? permute_fixed(a, from) : permute_fixed(a, b, from);
  }
  Value indices = word(instr->arg(sources));
  if (a == b) return b_.vector(vpermd, {indices, a});
  if (b_.avx512) return b_.vector(vpermi2d, {indices, a, b});
  Value from_second = b_.vector(vpslld_imm, {indices, imm(28)});
  return blend(from_second, b_.vector(vpermd, {indices, b}), b_.vector(vpermd, {indices, a}), false);
}

Value Selector::permute_fixed(Value value, const LaneValues& from) {
  auto is = [&](FunctionRef<uint64_t(unsigned lane)> source) {
    for (unsigned lane = 0; lane < b_.lanes(); ++lane)
      if (from[lane] != source(lane)) return false;
    return true;
  };
  if (is([](unsigned lane) { return lane; })) return value;
  if (is([](unsigned) { return 0; })) return b_.vector(vpbroadcastd, {value});
  if (is([&](unsigned lane) { return (lane & ~3u) + from[lane % 4] % 4; }))
    return b_.vector(vpshufd, {value, imm(quad_control(from))});
  if (!b_.avx512 && is([&](unsigned lane) { return from[lane & ~1u] / 2 * 2 + lane % 2; })) {
    LaneValues pairs{from[0] / 2, from[2] / 2, from[4] / 2, from[6] / 2};
    return b_.vector(vpermq, {value, imm(quad_control(pairs))});
  }
  return b_.vector(vpermd, {b_.constant(std::span(from).first(b_.lanes()), 4), value});
}

Value Selector::permute_fixed(Value a, Value b, const LaneValues& from) {
  unsigned count = b_.lanes();
  uint32_t from_second = 0, second_places = 0;
  LaneValues within{};
  for (unsigned lane = 0; lane < count; ++lane) {
    within[lane] = from[lane] % count;
    from_second |= (from[lane] >= count) << lane;
    second_places |= (from[lane] >= count) << within[lane];
  }
  if (from_second == 0 || from_second == (1u << count) - 1) return permute_fixed(from_second ? b : a, within);
  if (b_.avx512) return b_.vector(vpermt2d, {a, b_.constant(from, 4), b});

  // AVX2 cannot permute two registers at once, but it can often collect what is wanted in one first.
  const Combiner combiners[] = {{vpblendd, static_cast<int>(second_places)},
                                {vshufps, 0x88},
                                {vshufps, 0xdd},
                                {vperm2i128, 0x20},
                                {vperm2i128, 0x31},
                                {vpunpckldq},
                                {vpunpckhdq}};
  for (const Combiner& combiner : combiners) {
    std::optional<LaneValues> places = places_after(combiner, from, count);
    if (!places) continue;
    return permute_fixed(combiner.control ? b_.vector(combiner.opcode, {a, b, imm(combiner.control)})
                                          : b_.vector(combiner.opcode, {a, b}),
                         *places);
  }
  return blend_fixed(from_second, permute_fixed(b, within), permute_fixed(a, within));
}

// Between a register for each component, and the layout in which gathers and scatters move whole vectors.
void Selector::transpose(std::span<Value> rows, bool from_memory) {
  auto unzip = [&](Value a, Value b) {
    return Lanes{b_.vector(vshufps, {a, b, imm(0x88)}), b_.vector(vshufps, {a, b, imm(0xdd)})};
  };
  auto zip = [&](Value a, Value b) {
    return Lanes{b_.vector(vpunpckldq, {a, b}), b_.vector(vpunpckhdq, {a, b})};
  };
  size_t half = rows.size() / 2;
  for (size_t step = 1; step < rows.size(); step *= 2) {
    std::array<Value, 4> next;
    for (size_t i = 0; i < half; ++i) {
      Lanes pair = from_memory ? unzip(rows[2 * i], rows[2 * i + 1]) : zip(rows[i], rows[i + half]);
      next[from_memory ? i : 2 * i] = pair.low;
      next[from_memory ? i + half : 2 * i + 1] = pair.high;
    }
    std::copy_n(next.begin(), rows.size(), rows.begin());
  }
}

}  // namespace tessera::x86
