// An open Hopper GPU: its memory, its loaded kernels and the kernels that do its transfers.
#pragma once

#include <atomic>
#include <mutex>

#include "device/device.h"
#include "device/hopper/builtins.h"
#include "device/hopper/cuda.h"

namespace tessera::hopper {

inline constexpr uint32_t kDeviceHeap = 0, kHostHeap = 1;

class HopperDevice;

class HopperProgram final : public device::Program {
 public:
  HopperProgram(HopperDevice& device, std::shared_ptr<const Kernel> compiled, uint64_t serial);

  cuda::Function function() const { return function_; }
  // Never reused, unlike the addresses of the program and its function.
  uint64_t id() const { return id_; }

 private:
  cuda::Gpu::Owned<cuda::Module> module_;
  cuda::Function function_ = nullptr;
  std::unique_ptr<device::Memory> constants_;
  uint64_t id_;
};

class HopperDevice final : public device::Device {
 public:
  HopperDevice(const cuda::Api& api, int handle, bool graphs)
      : gpu(api, handle), use_graphs(graphs), own_stream_(gpu.new_stream()) {}

  std::unique_ptr<device::Memory> allocate(uint64_t size, uint32_t heap) override;
  std::unique_ptr<device::Memory> import_host(void* pointer, uint64_t size) override;
  std::unique_ptr<device::Program> load(std::shared_ptr<const Kernel> kernel) override;
  std::unique_ptr<device::Queue> create_queue() override;
  uint64_t timestamp() override;

  std::unique_ptr<device::Memory> upload(std::span<const std::byte> bytes);
  // Compiled on first use.
  const HopperProgram& builtin(Builtin which);

  const cuda::Gpu gpu;
  const bool use_graphs;

 private:
  std::atomic<uint64_t> program_count_ = 0;
  std::mutex builtin_mutex_;
  std::array<std::unique_ptr<device::Program>, kBuiltinCount> builtins_;
  std::mutex clock_mutex_;
  std::unique_ptr<device::Memory> clock_reading_;
  cuda::Gpu::Owned<cuda::Stream> own_stream_;  // For work that belongs to no queue.
};

}  // namespace tessera::hopper
