// The narrow interface that each kind of device implements. All Vulkan logic stays above it.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "device/commands.h"
#include "tessera/kernel.h"
#include "tessera/target.h"

namespace tessera::device {

// Any call below may throw this, or std::bad_alloc. Destructors throw nothing.
class Error : public std::runtime_error {
 public:
  enum class Kind : uint8_t { out_of_memory, lost, initialization };
  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

enum class DeviceType : uint8_t { cpu, integrated_gpu, discrete_gpu };

struct Heap {
  uint64_t size = 0;
  bool device_local = false;
  bool host_visible = false;  // and then coherent and cached; every device has one such heap
};

struct PciAddress {
  uint32_t domain, bus, device, function;
};

struct DrmNode {
  int64_t major_number, minor_number;
};

// Plain data, so that a profile can override it.
struct Properties {
  std::string name;
  DeviceType type = DeviceType::cpu;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
  std::array<uint8_t, 16> uuid{};
  Target target;
  bool runs_on_host = false;  // on the application's own cores and memory, whatever `type` says

  uint32_t subgroup_size = 32;
  uint32_t min_subgroup_size = 32;
  uint32_t max_subgroup_size = 32;
  uint32_t max_shared_memory = 64 << 10;
  uint32_t max_invocations = 1024;
  std::array<uint32_t, 3> max_workgroup_size{1024, 1024, 1024};
  std::array<uint32_t, 3> max_workgroup_count{0x7fffffff, 65535, 65535};
  // What workgroup-scope matrices may take of max_shared_memory.
  uint32_t matrix_reserved_shared_memory = 0;
  uint32_t buffer_alignment = 16;  // of storage and uniform descriptors' offsets
  uint32_t max_buffer_range = UINT32_MAX;
  uint32_t import_alignment = 4096;  // of the host memory that import_host() takes
  std::vector<Heap> heaps;

  Emulation emulation;
  // Keeps a profile's target.matrix_shapes alive.
  std::shared_ptr<const std::vector<MatrixShape>> profile_shapes;

  // Vulkan extensions and feature members, by name, to withhold although the driver has them.
  std::vector<std::string> withheld;

  uint32_t multiprocessors = 0;  // 0 where the notion doesn't apply
  uint32_t warps_per_multiprocessor = 0;
  std::optional<PciAddress> pci;
  std::optional<DrmNode> drm_primary, drm_render;
};

// Aligned to at least 256 bytes.
class Memory {
 public:
  virtual ~Memory() = default;
  uint64_t address() const { return address_; }
  std::byte* host() const { return host_; }  // null unless host-visible

 protected:
  uint64_t address_ = 0;
  std::byte* host_ = nullptr;
};

// A kernel, loaded and ready to dispatch.
class Program {
 public:
  explicit Program(std::shared_ptr<const Kernel> kernel) : kernel_(std::move(kernel)) {}
  virtual ~Program() = default;
  const Kernel& kernel() const { return *kernel_; }
  // Where the argument block holds the group counts, if the kernel reads them.
  std::optional<uint32_t> group_count_offset() const;
  // Where the device reads Kernel::constant_data.
  uint64_t constant_address() const { return constant_address_; }

 protected:
  uint64_t constant_address_ = 0;

 private:
  std::shared_ptr<const Kernel> kernel_;
};

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNever = Deadline::max();
inline constexpr Deadline kPoll = Deadline::min();

// Runs submissions in order, asynchronously. Its destructor waits for them.
class Queue {
 public:
  virtual ~Queue() = default;
  // Returns the submission's serial: 1, 2 and so on. Called by one thread at a time. The lists (not the span,
  // which may be empty) stay alive and unchanged until it completes.
  virtual uint64_t submit(std::span<const CommandList* const> lists) = 0;
  // Whether that submission completed by the deadline. Any number of threads may wait, beside submit().
  virtual bool wait(uint64_t serial, Deadline deadline) = 0;
};

// Safe to call from many threads. It outlives everything made from it.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::unique_ptr<Memory> allocate(uint64_t size, uint32_t heap) = 0;
  // The application's own pages, as memory of the host-visible heap.
  virtual std::unique_ptr<Memory> import_host(void* pointer, uint64_t size) = 0;
  virtual std::unique_ptr<Program> load(std::shared_ptr<const Kernel> kernel) = 0;
  virtual std::unique_ptr<Queue> create_queue() = 0;
  // The device's clock, in nanoseconds.
  virtual uint64_t timestamp() = 0;
};

// A device that could be opened. Finding one is cheap: it starts no thread and creates no context.
class Adapter {
 public:
  virtual ~Adapter() = default;
  virtual std::unique_ptr<Device> open() const = 0;
  // How many more bytes the heap could give now.
  virtual uint64_t available_memory(uint32_t heap) const = 0;

  Properties properties;
};

struct Settings;

struct Discovery {
  std::vector<std::unique_ptr<Adapter>> adapters;  // GPUs first
  std::vector<std::string> passed_over;            // why something was not listed, for `tessera info`
};

Discovery discover(const Settings& settings);

}  // namespace tessera::device
