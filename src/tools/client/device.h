// A logical device with every compute feature enabled, its one queue, and command buffers for it.
#pragma once

#include <vulkan/vulkan_core.h>

#include <memory>
#include <string_view>

#include "tools/client/capabilities.h"
#include "tools/client/error.h"
#include "tools/client/instance.h"
#include "util/function_ref.h"

namespace tessera::client {

class Device {
 public:
  // Robust access and null descriptors are off unless asked for, since they change what shaders do and how
  // fast.
  Device(const Instance& instance, VkPhysicalDevice physical, bool robust = false);

  VkDevice handle() const { return handle_.get(); }
  VkPhysicalDevice physical() const { return physical_; }
  VkQueue queue() const { return queue_; }
  uint32_t queue_family() const { return queue_family_; }
  const Capabilities& capabilities() const { return capabilities_; }

  // Both throw NotSupported unless the device has it.
  void require(std::string_view name) const;
  void require(const Multiply& multiply) const;

  template <class Function>
  Function function(const char* name) const {
    return reinterpret_cast<Function>(vkGetDeviceProcAddr(handle(), name));
  }

  // Records, submits and waits.
  void execute(FunctionRef<void(VkCommandBuffer)> record) const;

 private:
  struct Destroy {
    void operator()(VkDevice device) const { vkDestroyDevice(device, nullptr); }
  };

  VkPhysicalDevice physical_;
  Capabilities capabilities_;
  uint32_t queue_family_;
  std::unique_ptr<VkDevice_T, Destroy> handle_;
  VkQueue queue_{};
};

// Commands recorded once and run any number of times. Each run sees the writes of earlier ones, and the host
// sees its writes.
class Commands {
 public:
  Commands(const Device& device, FunctionRef<void(VkCommandBuffer)> record);

  VkCommandBuffer handle() const { return handle_; }
  // Submits and waits.
  void run() const;

 private:
  const Device& device_;
  Owned<VkCommandPool, vkDestroyCommandPool> pool_;
  Owned<VkFence, vkDestroyFence> fence_;
  VkCommandBuffer handle_{};
};

// Orders later dispatches and transfers after earlier ones.
void barrier(VkCommandBuffer commands);

}  // namespace tessera::client
