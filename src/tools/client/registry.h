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

// One way to be allowed a SPIR-V capability. A capability's rules are adjacent.
struct CapabilityRule {
  uint32_t capability;
  const char* name;
  const char* enabled_by;
};

std::span<const char* const> compute_extensions();
// VkPhysicalDeviceFeatures2 comes first.
std::span<const FeatureStruct> feature_structs();
std::span<const CapabilityRule> capability_rules();

}  // namespace tessera::client
