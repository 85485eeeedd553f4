// Creates the instance and picks a physical device.
#include "tools/client/instance.h"

#include <algorithm>
#include <utility>

#include "tools/client/error.h"
#include "util/text.h"

namespace tessera::client {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";
constexpr const char* kDebugUtils = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;

VkBool32 forward_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT,
                         const VkDebugUtilsMessengerCallbackDataEXT* data, void* options) {
  const Message message{severity, data->pMessageIdName ? data->pMessageIdName : "", data->pMessage};
  static_cast<const InstanceOptions*>(options)->on_message(message);
  return VK_FALSE;
}

bool is_tessera(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device, &properties);
  return std::string_view(properties.deviceName).find("Tessera") != std::string_view::npos;
}

}  // namespace

bool has_validation_layer() {
  return std::ranges::any_of(
      enumerate(VkLayerProperties{}, vkEnumerateInstanceLayerProperties),
      [](const auto& layer) { return std::string_view(layer.layerName) == kValidationLayer; });
}

Instance::Instance(InstanceOptions options) : options_(std::move(options)) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "tessera",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application,
                                  .enabledLayerCount = options_.validate ? 1u : 0u,
                                  .ppEnabledLayerNames = &kValidationLayer,
                                  .enabledExtensionCount = options_.on_message ? 1u : 0u,
                                  .ppEnabledExtensionNames = &kDebugUtils};
  check(vkCreateInstance(&info, nullptr, &handle_), "vkCreateInstance");
  if (!options_.on_message) return;

  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_INFO_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType =
          VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = forward_message,
      .pUserData = &options_};
  const auto create = function<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT");
  if (const VkResult result = create(handle_, &messenger, nullptr, &messenger_); result != VK_SUCCESS) {
    vkDestroyInstance(handle_, nullptr);
    throw Error(result, "vkCreateDebugUtilsMessengerEXT");
  }
}

Instance::~Instance() {
  if (messenger_) {
    function<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(handle_, messenger_,
                                                                                     nullptr);
  }
  vkDestroyInstance(handle_, nullptr);
}

std::vector<VkPhysicalDevice> Instance::physical_devices() const {
  return enumerate(VkPhysicalDevice{}, [&](uint32_t* count, VkPhysicalDevice* devices) {
    vkEnumeratePhysicalDevices(handle_, count, devices);
  });
}

VkPhysicalDevice Instance::choose_device(std::optional<uint32_t> index) const {
  const std::vector<VkPhysicalDevice> devices = physical_devices();
  if (devices.empty()) throw std::runtime_error("no Vulkan device was found");
  if (!index) {
    const auto ours = std::ranges::find_if(devices, is_tessera);
    return ours == devices.end() ? devices.front() : *ours;
  }
  if (*index >= devices.size()) {
    throw std::runtime_error(concat("there is no device ", *index, ": the last is ", devices.size() - 1));
  }
  return devices[*index];
}

}  // namespace tessera::client
