// Turns commands into kernel launches, to be run one by one or as a graph.
#pragma once

#include <span>
#include <vector>

#include "device/hopper/device.h"

namespace tessera::hopper {

struct Launch {
  const HopperProgram* program;
  std::array<uint32_t, 3> groups;
  uint32_t arguments;  // Where they start in Launches::arguments.
  bool after_barrier;
};

struct Launches {
  std::span<const std::byte> arguments_of(const Launch& launch) const {
    return std::span(arguments).subspan(launch.arguments, launch.program->kernel().argument_size);
  }

  std::vector<Launch> list;
  std::vector<std::byte> arguments;
};

class Batch {
 public:
  explicit Batch(HopperDevice& device) : device_(device) {}

  const Launches& contents() const { return contents_; }
  void clear();

  // Returns the batch's copy of the arguments.
  std::byte* add(const device::Program& program, std::array<uint32_t, 3> groups, const std::byte* arguments);
  void add(const device::Copy& copy);
  void add(const device::Fill& fill);
  void add(const device::Update& update, std::span<const std::byte> data);
  void add(const device::Timestamp& timestamp);
  void add_barrier() { after_barrier_ = true; }

 private:
  template <class Arguments>
  void add_builtin(Builtin which, std::array<uint32_t, 3> groups, const Arguments& arguments);

  HopperDevice& device_;
  Launches contents_;
  bool after_barrier_ = true;
};

// What libcuda takes for a launch. It points into itself and into `launches`.
struct LaunchParameters : cuda::KernelNode {
  LaunchParameters(const Launches& launches, const Launch& launch);
  LaunchParameters(const LaunchParameters&) = delete;
  LaunchParameters& operator=(const LaunchParameters&) = delete;
  ~LaunchParameters() = default;

  void* block_of_arguments;
};

void launch_each(const cuda::Gpu& gpu, const Launches& launches, cuda::Stream stream);

}  // namespace tessera::hopper
