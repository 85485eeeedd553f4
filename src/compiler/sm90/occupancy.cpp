// The limits are those of compute capability 9.0.
#include "compiler/sm90/occupancy.h"

#include <algorithm>

#include "compiler/sm90/instruction.h"

namespace tessera::sm90 {
namespace {

// A multiprocessor has four partitions, each with its own registers.
constexpr uint32_t kPartitions = 4, kRegistersPerLane = 512, kGranule = 8;
constexpr uint32_t kMaxWarps = 64, kMaxWorkgroups = 32, kSharedBytes = 228 << 10;

}  // namespace

Occupancy::Occupancy(uint32_t threads, uint32_t shared_bytes)
    : warps_(divide_up(threads, kWarpSize)),
      workgroups_(std::max(
          1U, std::min({kMaxWorkgroups, kMaxWarps / warps_, kSharedBytes / (shared_bytes + kSharedBase)}))) {}

uint32_t Occupancy::registers_for(uint32_t workgroups) const {
  return std::min(kRZ, kRegistersPerLane / divide_up(workgroups * warps_, kPartitions) / kGranule * kGranule);
}

uint32_t Occupancy::round_up(uint32_t registers) const {
  uint32_t workgroups = workgroups_;
  while (workgroups > 1 && registers_for(workgroups) < registers) --workgroups;
  return registers_for(workgroups);
}

}  // namespace tessera::sm90
