// How many registers a kernel should take, given that all resident warps share them.
#pragma once

#include <cstdint>

namespace tessera::sm90 {

// Register counts here include the two that the hardware keeps.
class Occupancy {
 public:
  Occupancy(uint32_t threads, uint32_t shared_bytes);

  // The most with which a workgroup still fits.
  uint32_t most_registers() const { return registers_for(1); }
  // The most that leave as many workgroups resident as `registers` do.
  uint32_t round_up(uint32_t registers) const;

 private:
  uint32_t registers_for(uint32_t workgroups) const;

  uint32_t warps_;
  uint32_t workgroups_;  // As many as everything but registers allows.
};

}  // namespace tessera::sm90
