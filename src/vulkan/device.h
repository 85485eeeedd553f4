// The logical device.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "device/device.h"
#include "vulkan/disk_cache.h"
#include "vulkan/host_heap.h"
#include "vulkan/physical_device.h"
#include "vulkan/reports.h"

namespace tessera::vulkan {

struct Device : Object {
  Device(PhysicalDevice& physical_device, const VkDeviceCreateInfo& info, const Allocator& host_allocator);
  ~Device();

  template <class T, class Handle, class... Arguments>
  VkResult create(const VkAllocationCallbacks* callbacks, Handle* result, Arguments&&... arguments) const {
    *result = handle(allocator.overridden_by(callbacks).create<T>(VK_SYSTEM_ALLOCATION_SCOPE_OBJECT,
                                                                  std::forward<Arguments>(arguments)...));
    return VK_SUCCESS;
  }

  template <class T>
  void destroy(const VkAllocationCallbacks* callbacks, T* object) const {
    allocator.overridden_by(callbacks).destroy(object);
  }

  HostHeap make_host_heap() const { return {*hardware, physical.host_visible_heap()}; }

  // Returns whether this is news.
  bool mark_lost();
  void throw_if_lost() const;

  PhysicalDevice& physical;
  const Allocator allocator;
  const ExtensionSet extensions;
  const FeatureSet features;
  const std::unique_ptr<device::Device> hardware;
  DiskCache disk_cache;
  Reports reports{physical.instance};

  // Guards every Timeline and every queue's deferred work. `progress` is notified when any of them changes.
  std::mutex sync_mutex;
  std::condition_variable progress;

  // Guards the members that follow, and every object's private data.
  std::mutex mutex;
  HostHeap shared_heap = make_host_heap();
  uint64_t private_data_slots = 0;

  std::vector<std::unique_ptr<Queue>> queues;

 private:
  std::atomic<bool> lost_ = false;
};

// A block of the device's shared heap, for one object's lifetime.
class SharedBlock : public HostBlock {
 public:
  SharedBlock(Device& device, size_t bytes);
  SharedBlock(const SharedBlock&) = delete;
  SharedBlock& operator=(const SharedBlock&) = delete;
  ~SharedBlock();

 private:
  Device& device_;
};

}  // namespace tessera::vulkan
