// Moves, integer arithmetic and bit operations, on either datapath.
#include <algorithm>

#include "simulator/warp.h"

namespace tessera::simulator {
namespace {

using namespace sm90;
using U32 = uint32_t;
using U64 = uint64_t;

int64_t extend(U64 value, unsigned bits, bool is_signed) {
  return is_signed ? sign_extend(value, bits) : static_cast<int64_t>(value & low_mask(bits));
}

U32 look_up(U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

U32 permute(U32 a, U32 selector, U32 b) {
  U32 result = 0;
  for (unsigned i = 0; i < 4; ++i, selector >>= 4) {
    const U32 byte = (U64{b} << 32 | a) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

U32 funnel_shift(Modifiers modifiers, U32 low, U32 count, U32 high) {
  const auto type = modifiers.get<ShiftType>();
  const U32 bits = type == ShiftType::s64 || type == ShiftType::u64 ? 64 : 32;
  count = modifiers.has(Flag::wrap) ? count % bits : std::min(count, bits);
  U64 value = U64{high} << 32 | low;
  if (!modifiers.has(Flag::right)) {
    value = count == 64 ? 0 : value << count;
  } else if (type == ShiftType::s64 || type == ShiftType::s32) {
    value = static_cast<int64_t>(value) >> std::min(count, 63U);
  } else {
    value = count == 64 ? 0 : value >> count;
  }
  return static_cast<U32>(modifiers.has(Flag::high) ? value >> 32 : value);
}

// A condition has a bit each for less, equal and greater.
bool compare(Modifiers modifiers, U32 a, U32 b) {
  const int64_t difference =
      extend(a, 32, modifiers.has(Flag::is_signed)) - extend(b, 32, modifiers.has(Flag::is_signed));
  return static_cast<unsigned>(modifiers.get<IntCompare>()) >> (difference < 0    ? 0
                                                                : difference == 0 ? 1
                                                                                  : 2) &
         1;
}

U32 dot4(Modifiers modifiers, U32 a, U32 b, U32 sum) {
  for (unsigned shift = 0; shift < 32; shift += 8) {
    sum += extend(a >> shift, 8, modifiers.has(Flag::is_signed)) *
           extend(b >> shift, 8, modifiers.has(Flag::b_signed));
  }
  return sum;
}

U32 find_leading_one(Modifiers modifiers, U32 value) {
  if (modifiers.has(Flag::is_signed) && value >> 31) value = ~value;
  if (value == 0) return UINT32_MAX;
  return modifiers.has(Flag::as_shift) ? std::countl_zero(value) : 31 - std::countl_zero(value);
}

U32 reverse(U32 value) {
  U32 result = 0;
  for (unsigned bit = 0; bit < 32; ++bit) result |= (value >> bit & 1) << (31 - bit);
  return result;
}

bool add_with_carry(Warp& warp, const Decoded& instruction) {
  Lanes sums = warp.read(instruction, 2);
  const Lanes b = warp.read(instruction, 3);
  const Lanes c = warp.read(instruction, 4);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) sums[lane] += b[lane] + c[lane];
  warp.write(instruction.operands[0], sums);
  for (U64& sum : sums) sum >>= 32;
  warp.write(instruction.operands[1], sums);
  return true;
}

}  // namespace

bool execute_integer(Warp& w, const Decoded& i) {
  const Modifiers m = i.modifiers;
  auto wide = [=](U32 a, U32 b, U64 c) {
    return static_cast<U64>(extend(a, 32, m.has(Flag::is_signed))) * extend(b, 32, m.has(Flag::is_signed)) +
           c;
  };
  switch (i.operation) {
    case Opcode::mov: return map_lanes<1>(w, i, [](U64 a) { return a; });
    case Opcode::r2ur: return map_lanes<1>(w, i, [](U64 a) { return a; });
    case Opcode::sel: return map_lanes<3>(w, i, [](U32 a, U32 b, bool p) { return p ? a : b; });
    case Opcode::prmt: return map_lanes<3>(w, i, permute);
    case Opcode::iadd3: return map_lanes<3>(w, i, [](U32 a, U32 b, U32 c) { return a + b + c; });
    case Opcode::iadd3_carry: return add_with_carry(w, i);
    case Opcode::iadd3_x: return map_lanes<4>(w, i, [](U32 a, U32 b, U32 c, U32 p) { return a + b + c + p; });
    case Opcode::viadd: return map_lanes<2>(w, i, [](U32 a, U32 b) { return a + b; });
    case Opcode::imad: return map_lanes<3>(w, i, [](U32 a, U32 b, U32 c) { return a * b + c; });
    case Opcode::imad_wide: return map_lanes<3>(w, i, wide);
    case Opcode::imad_hi: return map_lanes<3>(w, i, [=](U32 a, U32 b, U64 c) { return wide(a, b, c) >> 32; });
    case Opcode::idp4a: return map_lanes<3>(w, i, [=](U32 a, U32 b, U32 c) { return dot4(m, a, b, c); });
    case Opcode::lea: return map_lanes<3>(w, i, [](U32 a, U32 b, U32 shift) { return (a << shift) + b; });
    case Opcode::lea_hi:
      return map_lanes<4>(w, i,
                          [](U64 a, U32 b, U64 c, U32 shift) { return ((c << 32 | a) << shift >> 32) + b; });
    case Opcode::iabs: return map_lanes<1>(w, i, [](U32 a) { return a >> 31 ? -a : a; });
    case Opcode::vimnmx:
      return map_lanes<3>(w, i, [is_signed = m.has(Flag::signed_extremum)](U32 a, U32 b, bool smaller) {
        return (extend(a, 32, is_signed) < extend(b, 32, is_signed)) == smaller ? a : b;
      });
    case Opcode::isetp:
      return map_lanes<3>(
          w, i, [=](U32 a, U32 b, bool p) { return combine(m.get<Combine>(), compare(m, a, b), p); });
    case Opcode::isetp_ex:
      return map_lanes<4>(w, i, [=](U32 a, U32 b, bool p, bool low) {
        return combine(m.get<Combine>(), a == b ? low : compare(m, a, b), p);
      });
    case Opcode::lop3: return map_lanes<4>(w, i, look_up);
    case Opcode::lop3_test: return map_lanes<4>(w, i, look_up);
    case Opcode::plop3:
      return map_lanes<4>(w, i, [](U32 a, U32 b, U32 c, U32 table) { return look_up(a, b, c, table) & 1; });
    case Opcode::shf:
      return map_lanes<3>(w, i, [=](U32 a, U32 b, U32 c) { return funnel_shift(m, a, b, c); });
    case Opcode::sgxt:
      return map_lanes<2>(w, i, [=](U32 a, U32 bits) {
        return bits == 0 ? 0 : extend(a, std::min(bits, 32U), m.has(Flag::is_signed));
      });
    case Opcode::bmsk:
      return map_lanes<2>(w, i, [](U32 first, U32 bits) { return low_mask(bits) << std::min(first, 32U); });
    case Opcode::flo: return map_lanes<1>(w, i, [=](U32 a) { return find_leading_one(m, a); });
    case Opcode::brev: return map_lanes<1>(w, i, reverse);
    case Opcode::popc: return map_lanes<1>(w, i, [](U32 a) { return std::popcount(a); });
    default: return false;
  }
}

}  // namespace tessera::simulator
