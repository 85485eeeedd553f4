// What vk.xml says about optional features; generated from registry.py.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <span>

namespace tessera::client {

struct FeatureStruct {
  VkStructureType type;
  const char* extension;  // empty for core
  std::span<const char* const> members;
};

std::span<const char* const> compute_extensions();
// VkPhysicalDeviceFeatures2 comes first.
std::span<const FeatureStruct> feature_structs();

}  // namespace tessera::client
