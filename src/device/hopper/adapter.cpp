// Finds the Hopper GPUs and describes them.
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/hopper/device.h"
#include "device/hopper/hopper.h"
#include "device/settings.h"
#include "util/text.h"

namespace tessera::hopper {
namespace {

using cuda::DeviceAttribute;

constexpr uint32_t kNvidia = 0x10de;
constexpr uint32_t kWarpSize = 32;
// Selection moves constants of up to 24 bits out of an offset, which must not wrap without them.
constexpr uint32_t kMaxBufferRange = 0xff000000;
// What the compiler may add for workgroup-scope matrices; deeper pipelines take only what is left over.
constexpr uint32_t kMatrixSharedMemory = 84 << 10;

std::optional<device::DrmNode> drm_node(const drmDevice& drm, int type) {
  struct stat status {};
  if (!(drm.available_nodes >> type & 1) || stat(drm.nodes[type], &status) != 0) return std::nullopt;
  return device::DrmNode{major(status.st_rdev), minor(status.st_rdev)};
}

// Containers that mount only the CUDA driver have neither the nodes nor libdrm.
void find_drm_nodes(device::Properties& properties, const device::PciAddress& address) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libdrm.so.2", RTLD_NOW | RTLD_LOCAL), dlclose);
  if (!library) return;
  const auto list = reinterpret_cast<decltype(&drmGetDevices2)>(dlsym(library.get(), "drmGetDevices2"));
  const auto release = reinterpret_cast<decltype(&drmFreeDevices)>(dlsym(library.get(), "drmFreeDevices"));
  std::array<drmDevice*, 256> devices{};
  const int count = list && release ? list(0, devices.data(), devices.size()) : 0;
  if (count <= 0) return;
  for (const drmDevice* drm : std::span(devices).first(count)) {
    if (drm->bustype != DRM_BUS_PCI) continue;
    const drmPciBusInfo& bus = *drm->businfo.pci;
    if (bus.domain != address.domain || bus.bus != address.bus || bus.dev != address.device) continue;
    properties.drm_primary = drm_node(*drm, DRM_NODE_PRIMARY);
    properties.drm_render = drm_node(*drm, DRM_NODE_RENDER);
  }
  release(devices.data(), count);
}

uint64_t host_memory(int pages) { return static_cast<uint64_t>(sysconf(pages)) * sysconf(_SC_PAGESIZE); }

class HopperAdapter final : public device::Adapter {
 public:
  HopperAdapter(const cuda::Api& api, int ordinal, bool use_graphs) : api_(api), use_graphs_(use_graphs) {
    api_.check(api_.device(&handle_, ordinal), "finding a GPU");
    std::array<char, 256> name{};
    api_.check(api_.device_name(name.data(), name.size() - 1, handle_), "naming a GPU");
    const uint32_t major_version = attribute(DeviceAttribute::major_version);
    const uint32_t minor_version = attribute(DeviceAttribute::minor_version);
    if (major_version != 9 || minor_version != 0) {
      throw device::Error(device::Error::Kind::initialization,
                          concat(name.data(), " is SM", major_version, minor_version, ", not SM90"));
    }
    properties.name = concat("Tessera (", name.data(), ')');
    describe();
  }

  std::unique_ptr<device::Device> open() const override {
    return std::make_unique<HopperDevice>(api_, handle_, use_graphs_);
  }

  // Asking takes a context, and making one takes half a second and memory of its own.
  uint64_t available_memory(uint32_t heap) const override {
    if (heap == kHostHeap) return std::min(properties.heaps[heap].size, host_memory(_SC_AVPHYS_PAGES));
    unsigned flags = 0;
    int active = 0;
    api_.check(api_.context_state(handle_, &flags, &active), "asking for the GPU's state");
    size_t free = properties.heaps[heap].size;
    if (!active) return free;
    const cuda::Gpu gpu(api_, handle_);
    const cuda::Gpu::Scope scope(gpu);
    size_t total = 0;
    gpu.check(gpu.memory_info(&free, &total), "asking for free memory");
    return free;
  }

 private:
  uint32_t attribute(DeviceAttribute which) const {
    int value = 0;
    api_.check(api_.device_attribute(&value, which, handle_), "describing a GPU");
    return value;
  }

  void describe() {
    properties.type = device::DeviceType::discrete_gpu;
    properties.vendor_id = kNvidia;
    // Drivers before 570 do not tell.
    int identifiers = 0;
    api_.device_attribute(&identifiers, DeviceAttribute::pci_identifiers, handle_);
    properties.device_id = static_cast<uint32_t>(identifiers) >> 16;
    api_.check(api_.device_uuid(properties.uuid.data(), handle_), "identifying a GPU");
    properties.target = {.isa = Isa::sm90, .matrix_shapes = matrix_shapes(Isa::sm90)};
    properties.max_shared_memory = attribute(DeviceAttribute::shared_memory_per_block);
    properties.matrix_reserved_shared_memory = kMatrixSharedMemory;

    properties.max_buffer_range = kMaxBufferRange;

    size_t memory = 0;
    api_.check(api_.device_memory(&memory, handle_), "sizing a GPU's memory");
    properties.heaps.resize(2);
    properties.heaps[kDeviceHeap] = {.size = memory, .device_local = true};
    properties.heaps[kHostHeap] = {.size = host_memory(_SC_PHYS_PAGES) / 4 * 3, .host_visible = true};

    properties.multiprocessors = attribute(DeviceAttribute::multiprocessors);
    properties.warps_per_multiprocessor = attribute(DeviceAttribute::threads_per_multiprocessor) / kWarpSize;
    const device::PciAddress address{attribute(DeviceAttribute::pci_domain),
                                     attribute(DeviceAttribute::pci_bus),
                                     attribute(DeviceAttribute::pci_device), 0};
    properties.pci = address;
    find_drm_nodes(properties, address);
  }

  cuda::Api api_;
  int handle_ = 0;
  bool use_graphs_;
};

}  // namespace

void discover(const device::Settings& settings, device::Discovery& discovery) {
  auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const device::Error& error) {
      discovery.passed_over.push_back(concat("Hopper: ", error.what()));
    }
  };
  attempt([&] {
    const cuda::Api api;
    int count = 0;
    api.check(api.device_count(&count), "counting GPUs");
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      attempt([&] {
        discovery.adapters.push_back(
            std::make_unique<HopperAdapter>(api, ordinal, !settings.debug.no_graphs));
      });
    }
  });
}

}  // namespace tessera::hopper
