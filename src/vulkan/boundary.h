// Where exceptions become Vulkan results. Every generated entry point catches everything and comes here.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "vulkan/api.h"

namespace tessera::vulkan {

class Error : public std::runtime_error {
 public:
  Error(VkResult result, const std::string& message) : std::runtime_error(message), result_(result) {}
  VkResult result() const { return result_; }

 private:
  VkResult result_;
};

[[noreturn]] void refuse(const char* command);

// Each tells the user about the exception being handled, and returns its result. A device remembers that it
// is lost, and a command buffer that its recording failed.
VkResult report_exception(std::nullptr_t) noexcept;
VkResult report_exception(Instance* instance) noexcept;
VkResult report_exception(PhysicalDevice* physical_device) noexcept;
VkResult report_exception(Device* device) noexcept;
VkResult report_exception(Queue* queue) noexcept;
VkResult report_exception(CommandBuffer* command_buffer) noexcept;

}  // namespace tessera::vulkan
