#include "vulkan/instance.h"

#include "util/log.h"
#include "util/text.h"
#include "vulkan/boundary.h"
#include "vulkan/physical_device.h"

namespace tessera::vulkan {
namespace {

ExtensionSet instance_extensions() {
  ExtensionSet set;
  for (const ExtensionEntry& entry : extension_table()) set.set(entry.extension, entry.of_instance);
  return set;
}

uint32_t requested_version(const VkApplicationInfo* application) {
  return std::max(application ? application->apiVersion : 0, VK_API_VERSION_1_0);
}

}  // namespace

ExtensionSet enable_extensions(std::span<const char* const> names, const ExtensionSet& available) {
  ExtensionSet enabled;
  for (std::string_view name : names) {
    const auto entry = std::ranges::find(extension_table(), name, &ExtensionEntry::name);
    if (entry == extension_table().end() || !available.has(entry->extension)) {
      throw Error(VK_ERROR_EXTENSION_NOT_PRESENT, concat("the extension ", name, " is not supported"));
    }
    enabled.set(entry->extension);
  }
  return enabled;
}

VkResult enumerate_extensions(const ExtensionSet& available, uint32_t* count,
                              VkExtensionProperties* properties) {
  std::vector<const ExtensionEntry*> entries;
  for (const ExtensionEntry& entry : extension_table()) {
    if (available.has(entry.extension)) entries.push_back(&entry);
  }
  return enumerate(entries.size(), count, properties, [&](VkExtensionProperties& item, uint32_t i) {
    copy_text(item.extensionName, entries[i]->name);
    item.specVersion = entries[i]->revision;
  });
}

Instance::Instance(const VkInstanceCreateInfo& info, const Allocator& host_allocator)
    : allocator(host_allocator),
      settings(device::read_settings()),
      api_version(requested_version(info.pApplicationInfo)),
      extensions(enable_extensions({info.ppEnabledExtensionNames, info.enabledExtensionCount},
                                   instance_extensions())) {}

Instance::~Instance() = default;

const std::vector<std::unique_ptr<PhysicalDevice>>& Instance::physical_devices() {
  const std::lock_guard lock(discovery_mutex_);
  if (discovered_) return physical_devices_;
  physical_devices_.clear();
  for (std::unique_ptr<device::Adapter>& adapter : device::discover(settings).adapters) {
    physical_devices_.push_back(std::make_unique<PhysicalDevice>(*this, std::move(adapter)));
  }
  discovered_ = true;
  return physical_devices_;
}

void Instance::report(Severity severity, const char* message) noexcept {
  log_line(message);
  constexpr VkDebugUtilsMessageSeverityFlagBitsEXT kSeverities[] = {
      VK_DEBUG_UTILS_MESSAGE_SEVERITY_INFO_BIT_EXT, VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT,
      VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT};
  constexpr VkDebugUtilsMessageTypeFlagsEXT kType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT;
  const VkDebugUtilsMessageSeverityFlagBitsEXT bit = kSeverities[static_cast<size_t>(severity)];
  const VkDebugUtilsMessengerCallbackDataEXT data{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CALLBACK_DATA_EXT,
      .pMessageIdName = "Tessera",
      .pMessage = message};
  const std::lock_guard lock(messenger_mutex_);
  for (const DebugUtilsMessenger* messenger : messengers_) {
    const VkDebugUtilsMessengerCreateInfoEXT& info = messenger->info;
    if ((info.messageSeverity & bit) && (info.messageType & kType))
      info.pfnUserCallback(bit, kType, &data, info.pUserData);
  }
}

void Instance::add_messenger(DebugUtilsMessenger* messenger) {
  const std::lock_guard lock(messenger_mutex_);
  messengers_.push_back(messenger);
}

void Instance::remove_messenger(DebugUtilsMessenger* messenger) {
  const std::lock_guard lock(messenger_mutex_);
  std::erase(messengers_, messenger);
}

VkResult enumerate_instance_version(uint32_t* version) {
  *version = kApiVersion;
  return VK_SUCCESS;
}

VkResult enumerate_instance_layer_properties(uint32_t* count, VkLayerProperties*) {
  *count = 0;
  return VK_SUCCESS;
}

VkResult enumerate_instance_extension_properties(const char* layer, uint32_t* count,
                                                 VkExtensionProperties* properties) {
  return layer ? VK_ERROR_LAYER_NOT_PRESENT : enumerate_extensions(instance_extensions(), count, properties);
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  const Allocator allocator = Allocator().overridden_by(callbacks);
  *instance = handle(allocator.create<Instance>(VK_SYSTEM_ALLOCATION_SCOPE_INSTANCE, *info, allocator));
  return VK_SUCCESS;
}

void destroy_instance(Instance* instance, const VkAllocationCallbacks* callbacks) {
  if (instance) instance->allocator.overridden_by(callbacks).destroy(instance);
}

VkResult enumerate_physical_devices(Instance* instance, uint32_t* count, VkPhysicalDevice* devices) {
  const auto& found = instance->physical_devices();
  return enumerate(found.size(), count, devices,
                   [&](VkPhysicalDevice& item, uint32_t i) { item = handle(found[i].get()); });
}

VkResult enumerate_physical_device_groups(Instance* instance, uint32_t* count,
                                          VkPhysicalDeviceGroupProperties* groups) {
  const auto& found = instance->physical_devices();
  return enumerate(found.size(), count, groups, [&](VkPhysicalDeviceGroupProperties& group, uint32_t i) {
    group = {group.sType, group.pNext, 1, {handle(found[i].get())}, VK_FALSE};
  });
}

VkResult create_debug_utils_messenger(Instance* instance, const VkDebugUtilsMessengerCreateInfoEXT* info,
                                      const VkAllocationCallbacks* callbacks,
                                      VkDebugUtilsMessengerEXT* result) {
  const Allocator allocator = instance->allocator.overridden_by(callbacks);
  auto messenger = allocator.create_owned<DebugUtilsMessenger>(*info);
  instance->add_messenger(messenger.get());
  *result = handle(messenger.release());
  return VK_SUCCESS;
}

void destroy_debug_utils_messenger(Instance* instance, DebugUtilsMessenger* messenger,
                                   const VkAllocationCallbacks* callbacks) {
  instance->remove_messenger(messenger);
  instance->allocator.overridden_by(callbacks).destroy(messenger);
}

}  // namespace tessera::vulkan
