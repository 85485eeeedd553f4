// Memory and modules through libcuda.
#include "device/hopper/device.h"

#include <cstring>

#include "device/hopper/batch.h"
#include "device/hopper/queue.h"
#include "util/text.h"

namespace tessera::hopper {
namespace {

using cuda::Gpu;

class DeviceMemory final : public device::Memory {
 public:
  DeviceMemory(const Gpu& gpu, uint64_t size) : gpu_(gpu) {
    gpu.check(gpu.allocate(&address_, size), "allocating device memory");
  }
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() override {
    const Gpu::Scope scope(gpu_);
    gpu_.free(address_);
  }

 private:
  const Gpu& gpu_;
};

class HostMemory final : public device::Memory {
 public:
  HostMemory(const Gpu& gpu, Gpu::Owned<void*> pages) : pages_(std::move(pages)) {
    host_ = static_cast<std::byte*>(pages_.get());
    gpu.check(gpu.host_address(&address_, host_, 0), "mapping host memory");
  }

 private:
  Gpu::Owned<void*> pages_;
};

}  // namespace

HopperProgram::HopperProgram(HopperDevice& device, std::shared_ptr<const Kernel> compiled, uint64_t serial)
    : Program(std::move(compiled)), id_(serial) {
  if (kernel().argument_size > cuda::kMaxParameterBytes) {
    throw device::Error(device::Error::Kind::initialization,
                        concat("the shader's descriptors and push constants take ", kernel().argument_size,
                               " bytes, over the GPU's limit of ", cuda::kMaxParameterBytes));
  }
  if (!kernel().constant_data.empty()) {
    constants_ = device.upload(kernel().constant_data);
    constant_address_ = constants_->address();
  }
  const Gpu& gpu = device.gpu;
  const Gpu::Scope scope(gpu);
  cuda::Module module = nullptr;
  gpu.check(gpu.load_module(&module, kernel().code.data()), "loading a kernel");
  module_ = gpu.own(module, gpu.unload_module);
  gpu.check(gpu.find_function(&function_, module, "main"), "finding a kernel's entry");
  gpu.check(gpu.set_function_attribute(function_, cuda::kMaxDynamicSharedMemory,
                                       static_cast<int>(kernel().workgroup_memory)),
            "reserving a kernel's shared memory");
}

std::unique_ptr<device::Memory> HopperDevice::allocate(uint64_t size, uint32_t heap) {
  const Gpu::Scope scope(gpu);
  if (heap == kDeviceHeap) return std::make_unique<DeviceMemory>(gpu, size);
  void* pages = nullptr;
  gpu.check(gpu.allocate_host(&pages, size, cuda::kPortableMappedMemory), "allocating host-visible memory");
  return std::make_unique<HostMemory>(gpu, gpu.own(pages, gpu.free_host));
}

std::unique_ptr<device::Memory> HopperDevice::import_host(void* pointer, uint64_t size) {
  const Gpu::Scope scope(gpu);
  // Pages that are read-only or already registered are refused, and the GPU is none the worse for it.
  if (gpu.register_host(pointer, size, cuda::kPortableMappedMemory) != cuda::Result::success) {
    throw device::Error(device::Error::Kind::out_of_memory, "the GPU cannot map these host pages");
  }
  return std::make_unique<HostMemory>(gpu, gpu.own(pointer, gpu.unregister_host));
}

std::unique_ptr<device::Program> HopperDevice::load(std::shared_ptr<const Kernel> kernel) {
  return std::make_unique<HopperProgram>(*this, std::move(kernel), ++program_count_);
}

std::unique_ptr<device::Queue> HopperDevice::create_queue() { return std::make_unique<HopperQueue>(*this); }

std::unique_ptr<device::Memory> HopperDevice::upload(std::span<const std::byte> bytes) {
  const Gpu::Scope scope(gpu);
  std::unique_ptr<device::Memory> memory = allocate(bytes.size(), kDeviceHeap);
  gpu.check(
      gpu.copy(memory->address(), reinterpret_cast<uint64_t>(bytes.data()), bytes.size(), own_stream_.get()),
      "uploading constants");
  gpu.check(gpu.synchronize(own_stream_.get()), "uploading constants");
  return memory;
}

const HopperProgram& HopperDevice::builtin(Builtin which) {
  const std::lock_guard lock(builtin_mutex_);
  std::unique_ptr<device::Program>& program = builtins_[static_cast<size_t>(which)];
  if (!program) program = load(std::make_shared<Kernel>(compile_builtin(which)));
  return static_cast<const HopperProgram&>(*program);
}

uint64_t HopperDevice::timestamp() {
  const std::lock_guard lock(clock_mutex_);
  const Gpu::Scope scope(gpu);
  if (!clock_reading_) clock_reading_ = allocate(2 * sizeof(uint64_t), kHostHeap);
  Batch batch(*this);
  batch.add(device::Timestamp{clock_reading_->address()});
  launch_each(gpu, batch.contents(), own_stream_.get());
  gpu.check(gpu.synchronize(own_stream_.get()), "reading the GPU's clock");
  uint64_t time = 0;
  std::memcpy(&time, clock_reading_->host(), sizeof time);
  return time;
}

}  // namespace tessera::hopper
