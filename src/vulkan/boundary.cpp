#include "vulkan/boundary.h"

#include <new>
#include <system_error>

#include "tessera/compiler.h"
#include "util/log.h"
#include "util/text.h"
#include "vulkan/command_buffer.h"
#include "vulkan/device.h"
#include "vulkan/queue.h"

namespace tessera::vulkan {
namespace {

struct Failure {
  VkResult result;
  const char* message;  // lives as long as the exception; null where the result says it all
};

Failure classify_exception() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.result(), error.what()};
  } catch (const device::Error& error) {
    if (error.kind() == device::Error::Kind::out_of_memory) return {VK_ERROR_OUT_OF_DEVICE_MEMORY, nullptr};
    return {error.kind() == device::Error::Kind::lost ? VK_ERROR_DEVICE_LOST : VK_ERROR_INITIALIZATION_FAILED,
            error.what()};
  } catch (const std::bad_alloc&) {
    return {VK_ERROR_OUT_OF_HOST_MEMORY, nullptr};
  } catch (const std::system_error& error) {
    return {VK_ERROR_OUT_OF_HOST_MEMORY, error.what()};
  } catch (const std::exception& error) {
    return {VK_ERROR_UNKNOWN, error.what()};
  } catch (...) {
    return {VK_ERROR_UNKNOWN, "an application's callback threw an exception"};
  }
}

VkResult announce(Instance* instance, Failure failure) {
  if (failure.message && instance) instance->report(Severity::error, failure.message);
  if (failure.message && !instance) log_line(failure.message);
  return failure.result;
}

}  // namespace

void refuse(const char* command) {
  throw Error(VK_ERROR_FEATURE_NOT_PRESENT,
              concat(command, " is not supported: this driver is for compute only"));
}

VkResult report_exception(std::nullptr_t) noexcept { return announce(nullptr, classify_exception()); }

VkResult report_exception(Instance* instance) noexcept { return announce(instance, classify_exception()); }

VkResult report_exception(PhysicalDevice* physical_device) noexcept {
  return report_exception(&physical_device->instance);
}

VkResult report_exception(Device* device) noexcept {
  const Failure failure = classify_exception();
  if (failure.result == VK_ERROR_DEVICE_LOST && !device->mark_lost()) return failure.result;
  return announce(&device->physical.instance, failure);
}

VkResult report_exception(Queue* queue) noexcept { return report_exception(&queue->device); }

VkResult report_exception(CommandBuffer* command_buffer) noexcept {
  return command_buffer->result = report_exception(&command_buffer->device);
}

}  // namespace tessera::vulkan
