// The instance, which owns the settings, the physical devices and the debug messengers.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "device/settings.h"
#include "vulkan/object.h"
#include "vulkan/tables.h"

namespace tessera::vulkan {

enum class Severity : uint8_t { info, warning, error };

struct DebugUtilsMessenger : Object {
  explicit DebugUtilsMessenger(const VkDebugUtilsMessengerCreateInfoEXT& create_info) : info(create_info) {}
  VkDebugUtilsMessengerCreateInfoEXT info;
};

struct Instance : Object {
  Instance(const VkInstanceCreateInfo& info, const Allocator& host_allocator);
  ~Instance();

  // Looks for devices on the first call, so that creating an instance costs other drivers' users nothing.
  const std::vector<std::unique_ptr<PhysicalDevice>>& physical_devices();

  // Writes to stderr and to the application's messengers.
  void report(Severity severity, const char* message) noexcept;
  void add_messenger(DebugUtilsMessenger* messenger);
  void remove_messenger(DebugUtilsMessenger* messenger);

  const Allocator allocator;
  const device::Settings settings;
  const uint32_t api_version;
  const ExtensionSet extensions;

 private:
  std::mutex discovery_mutex_;
  bool discovered_ = false;
  std::vector<std::unique_ptr<PhysicalDevice>> physical_devices_;
  std::mutex messenger_mutex_;
  std::vector<DebugUtilsMessenger*> messengers_;
};

// Throws if one of the names is not in `available`.
ExtensionSet enable_extensions(std::span<const char* const> names, const ExtensionSet& available);
VkResult enumerate_extensions(const ExtensionSet& available, uint32_t* count,
                              VkExtensionProperties* properties);

}  // namespace tessera::vulkan
