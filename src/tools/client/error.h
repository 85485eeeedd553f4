// How the client fails, and how it owns Vulkan objects.
#pragma once

#include <vulkan/vulkan_core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tessera::client {

// A Vulkan call failed.
class Error : public std::runtime_error {
 public:
  Error(VkResult result, std::string_view call);
  VkResult result() const { return result_; }

 private:
  VkResult result_;
};

// The device lacks something that the work needs. Tests skip; benchmarks print a dash.
class NotSupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void check(VkResult result, std::string_view call) {
  if (result != VK_SUCCESS) throw Error(result, call);
}

// Vulkan's two-call idiom: `query(&count, items)`. Each item starts as `blank`.
template <class Item, class Query>
std::vector<Item> enumerate(Item blank, const Query& query) {
  uint32_t count = 0;
  query(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count, blank);
  query(&count, items.data());
  items.resize(count);
  return items;
}

// Creates a child of a device, and destroys it.
template <class Handle, void (*kDestroy)(VkDevice, Handle, const VkAllocationCallbacks*)>
class Owned {
 public:
  Owned() = default;
  Owned(VkDevice device, Handle handle) : device_(device), handle_(handle) {}
  template <class Info>
  Owned(VkDevice device, VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
        const Info& info, std::string_view call)
      : device_(device) {
    check(create(device, &info, nullptr, &handle_), call);
  }
  Owned(Owned&& other) noexcept : device_(other.device_), handle_(std::exchange(other.handle_, Handle{})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_) kDestroy(device_, handle_, nullptr);
  }

  Handle get() const { return handle_; }

 private:
  VkDevice device_{};
  Handle handle_{};
};

}  // namespace tessera::client
