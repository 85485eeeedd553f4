// The tables that are generated from vk.xml and support.py.
#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string_view>

#include "vulkan/api.h"

namespace tessera::vulkan {

template <class Enum, size_t kCount>
class EnumSet {
 public:
  bool has(Enum member) const { return bits_[static_cast<size_t>(member)]; }
  void set(Enum member, bool value = true) { bits_[static_cast<size_t>(member)] = value; }

 private:
  std::bitset<kCount> bits_;
};

using ExtensionSet = EnumSet<Extension, kExtensionCount>;
using FeatureSet = EnumSet<Feature, kFeatureCount>;

struct ExtensionEntry {
  Extension extension;
  const char* name;
  uint32_t revision;
  bool of_instance;
};

// A feature that the driver has, on devices that have its extension.
struct FeatureEntry {
  Feature feature;
  std::optional<Extension> extension;
};

// Its VkBool32 members follow pNext.
struct FeatureStruct {
  VkStructureType type;
  std::span<const Feature> members;
};

struct PropertyMember {
  VkStructureType type;
  uint16_t offset;
  uint16_t source;  // in ExtendedProperties
  uint16_t size;
};

enum class Level : uint8_t { global, instance, physical_device, device };

// A name has one entry for each version or extension that provides it.
struct EntryPoint {
  std::string_view name;
  PFN_vkVoidFunction function;
  Level level;
  uint32_t version;
  std::optional<Extension> extension;
};

std::span<const ExtensionEntry> extension_table();
std::span<const FeatureEntry> supported_features();
std::string_view feature_name(Feature feature);
std::span<const FeatureStruct> feature_structs();
std::span<const PropertyMember> property_members();
std::span<const EntryPoint> entry_points();  // sorted by name

}  // namespace tessera::vulkan
