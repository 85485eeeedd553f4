// A Vulkan instance, through the loader, with its debug messages.
#pragma once

#include <vulkan/vulkan_core.h>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace tessera::client {

struct Message {
  VkDebugUtilsMessageSeverityFlagBitsEXT severity;
  std::string_view id;  // a VUID where the validation layer speaks
  std::string_view text;
};

struct InstanceOptions {
  bool validate = false;  // needs has_validation_layer()
  // May be called from any thread.
  std::function<void(const Message&)> on_message;
};

bool has_validation_layer();

class Instance {
 public:
  explicit Instance(InstanceOptions options = {});
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance handle() const { return handle_; }
  std::vector<VkPhysicalDevice> physical_devices() const;
  // The one at `index`; without an index Tessera's first, or else the first of any driver.
  VkPhysicalDevice choose_device(std::optional<uint32_t> index = {}) const;

  template <class Function>
  Function function(const char* name) const {
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(handle_, name));
  }

 private:
  InstanceOptions options_;
  VkInstance handle_{};
  VkDebugUtilsMessengerEXT messenger_{};
};

}  // namespace tessera::client
