// Queries a physical device, and answers questions about it by name.
#include "tools/client/capabilities.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "tools/client/error.h"
#include "tools/client/registry.h"
#include "util/text.h"

namespace tessera::client {
namespace {

// In the order of their bits.
constexpr std::string_view kSubgroupOperations[] = {
    "BASIC", "VOTE", "ARITHMETIC", "BALLOT", "SHUFFLE", "SHUFFLE_RELATIVE", "CLUSTERED", "QUAD"};

bool has_subgroup_operation(VkSubgroupFeatureFlags supported, std::string_view name) {
  for (const std::string_view operation : kSubgroupOperations) {
    if (name == concat("VK_SUBGROUP_FEATURE_", operation, "_BIT")) return supported & 1;
    supported >>= 1;
  }
  return false;
}

bool has_float_control(const VkPhysicalDeviceVulkan12Properties& p, std::string_view name) {
  const std::pair<const char*, std::array<VkBool32, 3>> controls[] = {
      {"SignedZeroInfNanPreserve",
       {p.shaderSignedZeroInfNanPreserveFloat16, p.shaderSignedZeroInfNanPreserveFloat32,
        p.shaderSignedZeroInfNanPreserveFloat64}},
      {"DenormPreserve",
       {p.shaderDenormPreserveFloat16, p.shaderDenormPreserveFloat32, p.shaderDenormPreserveFloat64}},
      {"DenormFlushToZero",
       {p.shaderDenormFlushToZeroFloat16, p.shaderDenormFlushToZeroFloat32,
        p.shaderDenormFlushToZeroFloat64}},
      {"RoundingModeRTE",
       {p.shaderRoundingModeRTEFloat16, p.shaderRoundingModeRTEFloat32, p.shaderRoundingModeRTEFloat64}},
      {"RoundingModeRTZ",
       {p.shaderRoundingModeRTZFloat16, p.shaderRoundingModeRTZFloat32, p.shaderRoundingModeRTZFloat64}}};
  for (const auto& [control, widths] : controls) {
    for (size_t i = 0; i < widths.size(); ++i) {
      if (name == concat("shader", control, "Float", 16 << i)) return widths[i];
    }
  }
  return false;
}

void add_fixed_multiplies(const Instance& instance, VkPhysicalDevice device,
                          std::vector<Multiply>& multiplies) {
  const auto query = instance.function<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  const VkCooperativeMatrixPropertiesKHR blank{.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  for (const auto& p : enumerate(blank, [&](uint32_t*count, auto*items) { query(device, count, items); })) {
    if (p.scope != VK_SCOPE_SUBGROUP_KHR || p.CType != p.ResultType) continue;
    multiplies.push_back(
        {p.MSize, p.NSize, p.KSize, p.AType, p.BType, p.CType, p.saturatingAccumulation != 0});
  }
}

void add_flexible_multiplies(const Instance& instance, VkPhysicalDevice device,
                             std::vector<Multiply>& multiplies) {
  const auto query =
      instance.function<PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV>(
          "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV");
  const VkCooperativeMatrixFlexibleDimensionsPropertiesNV blank{
      .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV};
  for (const auto& p : enumerate(blank, [&](uint32_t*count, auto*items) { query(device, count, items); })) {
    if (p.CType != p.ResultType) continue;
    multiplies.push_back({p.MGranularity, p.NGranularity, p.KGranularity, p.AType, p.BType, p.CType,
                          p.saturatingAccumulation != 0,
                          p.scope == VK_SCOPE_WORKGROUP_KHR ? p.workgroupInvocations : 0, true});
  }
}

}  // namespace

Capabilities::Capabilities(const Instance& instance, VkPhysicalDevice device) {
  vkGetPhysicalDeviceProperties(device, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_3) {
    throw NotSupported(concat(properties.deviceName, " predates Vulkan 1.3"));
  }
  VkPhysicalDeviceProperties2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                    .pNext = &vulkan11};
  vulkan11.pNext = &vulkan12;
  vulkan12.pNext = &vulkan13;
  vkGetPhysicalDeviceProperties2(device, &chain);
  vulkan11.pNext = vulkan12.pNext = nullptr;
  vkGetPhysicalDeviceMemoryProperties(device, &memory);

  const auto list_extensions = [&](uint32_t* count, VkExtensionProperties* items) {
    vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
  };
  for (const auto& extension : enumerate(VkExtensionProperties{}, list_extensions)) {
    extensions.emplace_back(extension.extensionName);
  }
  for (const FeatureStruct& description : feature_structs()) features.push_back({description.type});
  vkGetPhysicalDeviceFeatures2(device, chain_features(features, *this));

  if (has("cooperativeMatrix")) add_fixed_multiplies(instance, device, multiplies);
  if (has("cooperativeMatrixFlexibleDimensions")) add_flexible_multiplies(instance, device, multiplies);
}

bool Capabilities::has(std::string_view name) const {
  if (name.starts_with("VK_")) {
    return std::ranges::count(extensions, name) ||
           has_subgroup_operation(vulkan11.subgroupSupportedOperations, name);
  }
  for (size_t i = 0; i < features.size(); ++i) {
    const auto members = feature_structs()[i].members;
    const auto member = std::find(members.begin(), members.end(), name);
    if (member != members.end()) return features[i].values[member - members.begin()];
  }
  return has_float_control(vulkan12, name);
}

bool Capabilities::has(const Multiply& wanted) const {
  return std::ranges::any_of(multiplies, [&](const Multiply& offered) {
    const auto fits = [&](uint32_t size, uint32_t unit) {
      return offered.flexible ? size % unit == 0 : size == unit;
    };
    return fits(wanted.m, offered.m) && fits(wanted.n, offered.n) && fits(wanted.k, offered.k) &&
           wanted.a == offered.a && wanted.b == offered.b && wanted.c == offered.c &&
           wanted.saturating == offered.saturating && wanted.invocations == offered.invocations;
  });
}

bool Capabilities::has_subgroup_size(uint32_t size) const {
  return std::has_single_bit(size) && size >= vulkan13.minSubgroupSize && size <= vulkan13.maxSubgroupSize;
}

VkPhysicalDeviceFeatures2* chain_features(std::span<FeatureValues> features,
                                          const Capabilities& capabilities) {
  void* next = nullptr;
  for (size_t i = features.size(); i-- > 0;) {
    const std::string_view extension = feature_structs()[i].extension;
    if (!extension.empty() && !capabilities.has(extension)) continue;
    features[i].next = std::exchange(next, &features[i]);
  }
  return static_cast<VkPhysicalDeviceFeatures2*>(next);
}

}  // namespace tessera::client
