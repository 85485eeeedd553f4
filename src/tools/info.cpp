// `tessera info`: lists the devices that the loader finds, and why Tessera passed any over.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "device/device.h"
#include "device/settings.h"
#include "tools/client/capabilities.h"
#include "tools/client/elements.h"
#include "tools/client/error.h"
#include "tools/commands.h"
#include "util/text.h"

namespace tessera::tools {
namespace {

using namespace client;

// Wraps the items into a column beside the label.
void print_field(std::string_view label, const std::vector<std::string>& items) {
  constexpr size_t kIndent = 26, kWidth = 110;
  std::string line = concat("  ", label);
  for (const std::string& item : items) {
    if (line.size() > kIndent && line.size() + item.size() >= kWidth) {
      std::puts(line.c_str());
      line.clear();
    }
    line.resize(std::max(line.size() + 1, kIndent), ' ');
    line += item;
  }
  std::puts(line.c_str());
}

std::string_view type_name(VkComponentTypeKHR component) {
  const ElementType* type = find_element_type(component);
  return type ? type->name : "other";
}

void print_multiplies(const std::vector<Multiply>& multiplies) {
  std::vector<std::pair<std::string, std::vector<std::string>>> rows;
  for (const Multiply& m : multiplies) {
    const std::string types = concat("  ", type_name(m.a), " x ", type_name(m.b), " + ", type_name(m.c),
                                     m.saturating ? " (sat)" : "");
    auto row = std::ranges::find(rows, types, &decltype(rows)::value_type::first);
    if (row == rows.end()) row = rows.insert(row, {types, {}});
    row->second.push_back(concat(m.m, 'x', m.n, 'x', m.k, m.flexible ? "*" : "",
                                 m.invocations ? concat('/', m.invocations) : ""));
  }
  print_field("Cooperative matrices",
              {rows.empty() ? "none" : "MxNxK; * any multiple; /N at workgroup scope, for N invocations"});
  for (const auto& [types, shapes] : rows) print_field(types, shapes);
}

void print_device(const Capabilities& device) {
  const VkPhysicalDeviceLimits& limits = device.properties.limits;
  const uint32_t api = device.properties.apiVersion;
  print_field("Driver", {device.vulkan12.driverName, device.vulkan12.driverInfo});
  print_field("Vulkan", {concat(VK_API_VERSION_MAJOR(api), '.', VK_API_VERSION_MINOR(api), '.',
                                VK_API_VERSION_PATCH(api))});
  print_field("Subgroup size", {concat(device.vulkan11.subgroupSize, " (", device.vulkan13.minSubgroupSize,
                                       " to ", device.vulkan13.maxSubgroupSize, ")")});
  print_field("Workgroups", {concat(limits.maxComputeWorkGroupInvocations, " invocations, ",
                                    limits.maxComputeSharedMemorySize >> 10, " KiB of shared memory")});
  for (uint32_t i = 0; i < device.memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = device.memory.memoryHeaps[i];
    print_field(concat("Heap ", i),
                {concat(heap.size >> 20, " MiB",
                        heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT ? ", device-local" : "")});
  }
  print_multiplies(device.multiplies);
  print_field("Extensions", device.extensions);
}

void print_passed_over() {
  const device::Settings settings =
      device::parse_settings([](const char* name) { return std::getenv(name); });
  if (!settings.profile.empty()) return;  // It hides GPUs, and its messages would appear twice.
  for (const std::string& reason : device::discover(settings).passed_over)
    std::printf("Not listed: %s\n", reason.c_str());
}

}  // namespace

int run_info() {
  print_passed_over();
  const Instance instance;
  const std::vector<VkPhysicalDevice> devices = instance.physical_devices();
  if (devices.empty()) throw std::runtime_error("no Vulkan device was found");
  for (size_t i = 0; i < devices.size(); ++i) {
    try {
      const Capabilities device(instance, devices[i]);
      std::printf("Device %zu: %s\n", i, device.properties.deviceName);
      print_device(device);
    } catch (const NotSupported& reason) {
      std::printf("Device %zu: %s\n", i, reason.what());
    }
  }
  return 0;
}

}  // namespace tessera::tools
