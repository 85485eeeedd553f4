// Special registers, and operations across the lanes of a warp.
#include <algorithm>
#include <chrono>

#include "simulator/warp.h"

namespace tessera::simulator {
namespace {

using namespace sm90;

uint64_t special_register(const Warp& warp, SpecialRegister which, unsigned lane) {
  switch (which) {
    case SpecialRegister::laneid: return lane;
    case SpecialRegister::virtid: return warp.index << 8 | lane;
    case SpecialRegister::tid_x: return warp.index * kWarpSize + lane;
    case SpecialRegister::ctaid_x: return warp.workgroup.id[0];
    case SpecialRegister::ctaid_y: return warp.workgroup.id[1];
    case SpecialRegister::ctaid_z: return warp.workgroup.id[2];
    case SpecialRegister::eqmask: return uint64_t{1} << lane;
    case SpecialRegister::ltmask: return low_mask(lane);
    case SpecialRegister::lemask: return low_mask(lane + 1);
    case SpecialRegister::gtmask: return ~low_mask(lane + 1);
    case SpecialRegister::gemask: return ~low_mask(lane);
    case SpecialRegister::clocklo:
    case SpecialRegister::globaltimerlo:
      return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    default: return 0;
  }
}

// The control operand holds a mask of the lane bits that pick a segment, above the segment's far end.
unsigned shuffle_source(Shuffle mode, unsigned lane, unsigned operand, unsigned control) {
  const unsigned segment = control >> 8 & 31;
  const unsigned bound = (lane & segment) | (control & 31 & ~segment);
  operand &= 31;
  if (mode == Shuffle::up) return lane >= bound + operand ? lane - operand : lane;
  const unsigned source = mode == Shuffle::down   ? lane + operand
                          : mode == Shuffle::bfly ? lane ^ operand
                                                  : (lane & segment) | (operand & ~segment);
  return source <= bound ? source : lane;
}

bool vote(Vote mode, Mask active, Mask votes) {
  return mode == Vote::any ? votes != 0 : votes == active || (mode == Vote::eq && votes == 0);
}

uint32_t reduce(Modifiers modifiers, uint32_t a, uint32_t b) {
  const bool less =
      modifiers.has(Flag::is_signed) ? static_cast<int32_t>(a) < static_cast<int32_t>(b) : a < b;
  switch (modifiers.get<Redux>()) {
    case Redux::bit_and: return a & b;
    case Redux::bit_or: return a | b;
    case Redux::bit_xor: return a ^ b;
    case Redux::sum: return a + b;
    case Redux::min: return less ? a : b;
    default: return less ? b : a;
  }
}

uint32_t transposed_pair(const Lanes& values, unsigned lane) {
  auto element = [&](unsigned row) { return values[row * 4 + lane / 8] >> 16 * (lane / 4 % 2) & 0xffff; };
  return element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
}

}  // namespace

bool execute_across_lanes(Warp& warp, const Decoded& instruction) {
  const Operand& source = instruction.operands[1];
  const Modifiers modifiers = instruction.modifiers;
  const auto first = static_cast<unsigned>(std::countr_zero(warp.active));
  auto give = [&](const auto& compute) {
    Lanes results{};
    for_each_lane(warp.active, [&](unsigned lane) { results[lane] = compute(lane); });
    warp.write(instruction.operands[0], results);
    return true;
  };
  switch (instruction.operation) {
    case Opcode::s2r:
    case Opcode::cs2r:
      return give([&](unsigned lane) {
        return special_register(warp, static_cast<SpecialRegister>(source.value), lane);
      });
    case Opcode::shfl:
      return give([&, operands = warp.read(instruction, 2)](unsigned lane) {
        const unsigned from =
            shuffle_source(modifiers.get<Shuffle>(), lane, operands[lane], instruction.operands[3].value);
        return warp.active >> from & 1 ? warp.word(source, 0, from) : kPoison;
      });
    case Opcode::ballot:
    case Opcode::uballot:
      warp.write_all(instruction.operands[0], warp.truth(source) & warp.active);
      return true;
    case Opcode::vote:
    case Opcode::uvote:
      warp.write_all(instruction.operands[0],
                     vote(modifiers.get<Vote>(), warp.active, warp.truth(source) & warp.active));
      return true;
    case Opcode::redux: {
      uint32_t total = warp.word(source, 0, first);
      for_each_lane(warp.active & (warp.active - 1),
                    [&](unsigned lane) { total = reduce(modifiers, total, warp.word(source, 0, lane)); });
      warp.write_all(instruction.operands[0], total);
      return true;
    }
    case Opcode::match_any:
      return give([&, values = warp.read(instruction, 1)](unsigned lane) {
        Mask same = 0;
        for_each_lane(warp.active,
                      [&](unsigned other) { same |= Mask{values[other] == values[lane]} << other; });
        return same;
      });
    case Opcode::elect: return give([&](unsigned lane) { return lane == first; });
    case Opcode::movm:
      return give(
          [values = warp.read(instruction, 1)](unsigned lane) { return transposed_pair(values, lane); });
    default: return false;
  }
}

}  // namespace tessera::simulator
