// The loader's way in: the library's only exported symbols, and the look-up of commands by name.
#include <algorithm>

#include "vulkan/device.h"
#include "vulkan/tables.h"

namespace tessera::vulkan {
namespace {

template <class Predicate>
PFN_vkVoidFunction look_up(const char* name, const Predicate& available) {
  if (!name) return nullptr;
  auto entry = std::ranges::lower_bound(entry_points(), std::string_view(name), {}, &EntryPoint::name);
  for (; entry != entry_points().end() && entry->name == name; ++entry) {
    if (available(*entry)) return entry->function;
  }
  return nullptr;
}

// An instance gives out the commands of device extensions before it knows which will be enabled.
bool available_from(const Instance& instance, const EntryPoint& entry) {
  if (!entry.extension) return true;
  return instance.extensions.has(*entry.extension) ||
         !extension_table()[static_cast<size_t>(*entry.extension)].of_instance;
}

}  // namespace

PFN_vkVoidFunction get_instance_proc_addr(Instance* instance, const char* name) {
  return look_up(name, [&](const EntryPoint& entry) {
    if (entry.name == "vkGetInstanceProcAddr") return true;
    return instance ? entry.level != Level::global && available_from(*instance, entry)
                    : entry.level == Level::global;
  });
}

PFN_vkVoidFunction get_device_proc_addr(Device* device, const char* name) {
  const Instance& instance = device->physical.instance;
  return look_up(name, [&](const EntryPoint& entry) {
    if (entry.level != Level::device) return false;
    if (!entry.extension) return entry.version <= instance.api_version;
    return device->extensions.has(*entry.extension) || instance.extensions.has(*entry.extension);
  });
}

#pragma GCC visibility push(default)
extern "C" {

VKAPI_ATTR VkResult VKAPI_CALL vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  // Version 5 is the first in which the loader, not the driver, checks the application's API version.
  constexpr uint32_t kInterfaceVersion = 5;
  *version = std::min(*version, kInterfaceVersion);
  return VK_SUCCESS;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return get_instance_proc_addr(from(instance), name);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vk_icdGetPhysicalDeviceProcAddr(VkInstance instance,
                                                                         const char* name) {
  return look_up(name, [&](const EntryPoint& entry) {
    return entry.level == Level::physical_device && available_from(*from(instance), entry);
  });
}
}
#pragma GCC visibility pop

}  // namespace tessera::vulkan
