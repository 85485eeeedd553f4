// A kernel that the host can run: machine code, or IR for the interpreter.
#pragma once

#include <array>
#include <memory>

#include "device/cpu/pages.h"
#include "device/cpu/thread_pool.h"
#include "device/device.h"

namespace tessera::ir {
class Shader;
}

namespace tessera::cpu {

class Program : public device::Program {
 public:
  Program(std::shared_ptr<const Kernel> compiled, bool name_for_perf);
  ~Program() override;

  // Workgroups [begin, end) of the grid, numbered along x first.
  void run(const std::byte* arguments, const std::array<uint32_t, 3>& grid, uint64_t begin, uint64_t end,
           Scratch& scratch) const;

  mutable ItemCost workgroup_cost;

 private:
  Pages code_;
  std::unique_ptr<ir::Shader> interpreted_;
};

}  // namespace tessera::cpu
