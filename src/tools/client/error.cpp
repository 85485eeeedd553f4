// Words for Vulkan's error codes.
#include "tools/client/error.h"

#include "util/text.h"

namespace tessera::client {
namespace {

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "initialization failed";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_EXTENSION_NOT_PRESENT: return "an extension is missing";
    case VK_ERROR_FEATURE_NOT_PRESENT: return "a feature is missing";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "the loader found no driver; check VK_DRIVER_FILES";
    default: return concat("VkResult ", static_cast<int>(result));
  }
}

}  // namespace

Error::Error(VkResult result, std::string_view call)
    : std::runtime_error(concat(call, ": ", describe(result))), result_(result) {}

}  // namespace tessera::client
