// An adapter, described in Vulkan's terms.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "device/device.h"
#include "vulkan/instance.h"

namespace tessera::vulkan {

// There is one queue family, for compute and transfer.
inline constexpr uint32_t kQueueCount = 4;
inline constexpr uint32_t kMaxDescriptorSets = 32;
inline constexpr uint32_t kMaxPushConstantsSize = 256;
inline constexpr uint32_t kMaxDescriptorsPerSet = 1 << 20;
inline constexpr uint32_t kMaxInlineUniformBlockSize = 4096;
// Kernels reach texels by 32-bit offsets.
inline constexpr uint64_t kMaxImageSize = (uint64_t{1} << 32) - 4096;
// A cache line, and the widest vector.
inline constexpr uint32_t kResourceAlignment = 64;

// Memory type i is the one type of heap i.
struct PhysicalDevice : Object {
  PhysicalDevice(Instance& owner, std::unique_ptr<device::Adapter> found);

  const device::Properties& hardware() const { return adapter->properties; }
  uint32_t host_visible_heap() const;
  uint32_t all_memory_types() const { return (1U << hardware().heaps.size()) - 1; }

  Instance& instance;
  const std::unique_ptr<device::Adapter> adapter;
  const ExtensionSet extensions;
  const FeatureSet features;
  const VkPhysicalDeviceProperties properties;
  const ExtendedProperties extended_properties;
  std::atomic<uint64_t> heap_usage[VK_MAX_MEMORY_HEAPS]{};
};

VkPhysicalDeviceProperties describe_core(const device::Properties& hardware);
ExtendedProperties describe_extended(const device::Properties& hardware);

// Calls visit(feature, VkBool32&) for each member of each feature struct in a chain.
void for_each_feature(const void* chain, FunctionRef<void(Feature, VkBool32&)> visit);

}  // namespace tessera::vulkan
