// What a physical device can do for compute work.
#pragma once

#include <vulkan/vulkan_core.h>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/client/instance.h"

namespace tessera::client {

// A multiply, D[m×n] = A[m×k] × B[k×n] + C[m×n].
struct Multiply {
  uint32_t m, n, k;
  VkComponentTypeKHR a, b, c;  // D has C's type
  bool saturating = false;
  // 0 for subgroup scope; for workgroup scope, the workgroup size.
  uint32_t invocations = 0;
  // In what a device offers: any multiples of m, n and k will do.
  bool flexible = false;
};

// Every feature struct is a header followed by booleans.
struct FeatureValues {
  VkStructureType type;
  void* next = nullptr;
  std::array<VkBool32, 64> values{};
};

struct Capabilities {
  Capabilities(const Instance& instance, VkPhysicalDevice device);

  // Takes a name from vk.xml: an extension, a feature such as "shaderFloat16", a float control such as
  // "shaderDenormPreserveFloat32", or a VK_SUBGROUP_FEATURE bit.
  bool has(std::string_view name) const;
  bool has(const Multiply& multiply) const;
  bool has_subgroup_size(uint32_t size) const;

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties vulkan11{.sType =
                                                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties vulkan12{.sType =
                                                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties vulkan13{.sType =
                                                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<std::string> extensions;
  // One for each of feature_structs(); all false where the extension is missing.
  std::vector<FeatureValues> features;
  std::vector<Multiply> multiplies;
};

// Links the structs that the device knows, and returns the first.
VkPhysicalDeviceFeatures2* chain_features(std::span<FeatureValues> features,
                                          const Capabilities& capabilities);

}  // namespace tessera::client
