#include "vulkan/physical_device.h"

#include <algorithm>
#include <cstring>

#include "util/text.h"

namespace tessera::vulkan {
namespace {

bool withheld(const device::Properties& hardware, std::string_view name) {
  return std::ranges::find(hardware.withheld, name) != hardware.withheld.end();
}

bool applies(Extension extension, const device::Properties& hardware) {
  switch (extension) {
    case Extension::EXT_pci_bus_info: return hardware.pci.has_value();
    case Extension::EXT_physical_device_drm: return hardware.drm_primary || hardware.drm_render;
    case Extension::NV_shader_sm_builtins: return hardware.multiprocessors != 0;
    case Extension::KHR_cooperative_matrix:
    case Extension::NV_cooperative_matrix2: return !hardware.target.matrix_shapes.empty();
    default: return true;
  }
}

ExtensionSet select_extensions(const device::Properties& hardware) {
  ExtensionSet set;
  for (const ExtensionEntry& entry : extension_table()) {
    set.set(entry.extension,
            !entry.of_instance && applies(entry.extension, hardware) && !withheld(hardware, entry.name));
  }
  return set;
}

FeatureSet select_features(const device::Properties& hardware, const ExtensionSet& extensions) {
  FeatureSet set;
  for (const auto& [feature, extension] : supported_features()) {
    set.set(feature,
            (!extension || extensions.has(*extension)) && !withheld(hardware, feature_name(feature)));
  }
  return set;
}

void warn_of_unknown_names(Instance& instance, const device::Properties& hardware) {
  for (const std::string& name : hardware.withheld) {
    const auto is_extension = [&](const ExtensionEntry& entry) { return name == entry.name; };
    const auto is_feature = [&](const FeatureEntry& entry) { return name == feature_name(entry.feature); };
    if (std::ranges::any_of(extension_table(), is_extension) ||
        std::ranges::any_of(supported_features(), is_feature))
      continue;
    instance.report(
        Severity::warning,
        concat("TESSERA_PROFILE: withheld has '", name, "', which Tessera does not offer").c_str());
  }
}

// Every image is laid out the same way in all of them.
template <class Struct>
void list_host_copy_layouts(Struct* properties) {
  constexpr VkImageLayout kLayouts[] = {
      VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
      VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL};
  if (!properties) return;
  auto write = [&](VkImageLayout& layout, uint32_t i) { layout = kLayouts[i]; };
  enumerate(std::size(kLayouts), &properties->copySrcLayoutCount, properties->pCopySrcLayouts, write);
  enumerate(std::size(kLayouts), &properties->copyDstLayoutCount, properties->pCopyDstLayouts, write);
}

constexpr VkQueueFamilyProperties kQueueFamily{
    VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT, kQueueCount, 64, {1, 1, 1}};

VkComponentTypeKHR component_type(Scalar scalar, bool is_signed) {
  switch (scalar) {
    case Scalar::i8: return is_signed ? VK_COMPONENT_TYPE_SINT8_KHR : VK_COMPONENT_TYPE_UINT8_KHR;
    case Scalar::i16: return is_signed ? VK_COMPONENT_TYPE_SINT16_KHR : VK_COMPONENT_TYPE_UINT16_KHR;
    case Scalar::i32: return is_signed ? VK_COMPONENT_TYPE_SINT32_KHR : VK_COMPONENT_TYPE_UINT32_KHR;
    case Scalar::i64: return is_signed ? VK_COMPONENT_TYPE_SINT64_KHR : VK_COMPONENT_TYPE_UINT64_KHR;
    case Scalar::e4m3: return VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT;
    case Scalar::e5m2: return VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT;
    case Scalar::f16: return VK_COMPONENT_TYPE_FLOAT16_KHR;
    case Scalar::bf16: return VK_COMPONENT_TYPE_BFLOAT16_KHR;
    case Scalar::f64: return VK_COMPONENT_TYPE_FLOAT64_KHR;
    default: return VK_COMPONENT_TYPE_FLOAT32_KHR;
  }
}

// The two structs that describe a multiply differ only in their sizes' names and the workgroup size.
template <class Struct, class WriteSizes>
VkResult enumerate_shapes(const PhysicalDevice& physical, bool flexible, uint32_t* count, Struct* items,
                          const WriteSizes& write_sizes) {
  std::vector<const MatrixShape*> shapes;
  for (const MatrixShape& shape : physical.hardware().target.matrix_shapes) {
    if (shape.flexible == flexible) shapes.push_back(&shape);
  }
  return enumerate(shapes.size(), count, items, [&](Struct& item, uint32_t i) {
    const MatrixShape& shape = *shapes[i];
    item.AType = component_type(shape.a, shape.a_signed);
    item.BType = component_type(shape.b, shape.b_signed);
    item.CType = item.ResultType = component_type(shape.c, shape.c_signed);
    item.saturatingAccumulation = shape.saturating;
    item.scope = shape.invocations != 0 ? VK_SCOPE_WORKGROUP_KHR : VK_SCOPE_SUBGROUP_KHR;
    write_sizes(item, shape);
  });
}

}  // namespace

PhysicalDevice::PhysicalDevice(Instance& owner, std::unique_ptr<device::Adapter> found)
    : instance(owner),
      adapter(std::move(found)),
      extensions(select_extensions(hardware())),
      features(select_features(hardware(), extensions)),
      properties(describe_core(hardware())),
      extended_properties(describe_extended(hardware())) {
  warn_of_unknown_names(instance, hardware());
}

uint32_t PhysicalDevice::host_visible_heap() const {
  const std::vector<device::Heap>& heaps = hardware().heaps;
  return static_cast<uint32_t>(std::ranges::find(heaps, true, &device::Heap::host_visible) - heaps.begin());
}

void for_each_feature(const void* chain, FunctionRef<void(Feature, VkBool32&)> visit) {
  for (auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain)); link; link = link->pNext) {
    const auto known = std::ranges::find(feature_structs(), link->sType, &FeatureStruct::type);
    if (known == feature_structs().end()) continue;
    auto* value = reinterpret_cast<VkBool32*>(link + 1);
    for (Feature feature : known->members) visit(feature, *value++);
  }
}

VkResult enumerate_device_extension_properties(PhysicalDevice* physical, const char* layer, uint32_t* count,
                                               VkExtensionProperties* properties) {
  return layer ? VK_ERROR_LAYER_NOT_PRESENT : enumerate_extensions(physical->extensions, count, properties);
}

VkResult enumerate_device_layer_properties(PhysicalDevice*, uint32_t* count, VkLayerProperties* properties) {
  return enumerate_instance_layer_properties(count, properties);
}

void get_physical_device_features2(PhysicalDevice* physical, VkPhysicalDeviceFeatures2* features) {
  features->sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  for_each_feature(features,
                   [&](Feature feature, VkBool32& value) { value = physical->features.has(feature); });
}

void get_physical_device_features(PhysicalDevice* physical, VkPhysicalDeviceFeatures* features) {
  VkPhysicalDeviceFeatures2 chain{};
  get_physical_device_features2(physical, &chain);
  *features = chain.features;
}

void get_physical_device_properties(PhysicalDevice* physical, VkPhysicalDeviceProperties* properties) {
  *properties = physical->properties;
}

void get_physical_device_properties2(PhysicalDevice* physical, VkPhysicalDeviceProperties2* properties) {
  properties->properties = physical->properties;
  const auto* source = reinterpret_cast<const std::byte*>(&physical->extended_properties);
  for (auto* link = static_cast<VkBaseOutStructure*>(properties->pNext); link; link = link->pNext) {
    for (const PropertyMember& member : property_members()) {
      if (member.type != link->sType) continue;
      std::memcpy(reinterpret_cast<std::byte*>(link) + member.offset, source + member.source, member.size);
    }
  }
  list_host_copy_layouts(find_output<VkPhysicalDeviceVulkan14Properties>(properties->pNext));
  list_host_copy_layouts(find_output<VkPhysicalDeviceHostImageCopyProperties>(properties->pNext));
}

void get_physical_device_queue_family_properties(PhysicalDevice*, uint32_t* count,
                                                 VkQueueFamilyProperties* families) {
  enumerate(1, count, families, [](VkQueueFamilyProperties& family, uint32_t) { family = kQueueFamily; });
}

void get_physical_device_queue_family_properties2(PhysicalDevice*, uint32_t* count,
                                                  VkQueueFamilyProperties2* families) {
  enumerate(1, count, families, [](VkQueueFamilyProperties2& family, uint32_t) {
    family.queueFamilyProperties = kQueueFamily;
    if (auto* priorities = find_output<VkQueueFamilyGlobalPriorityProperties>(family.pNext)) {
      *priorities = {priorities->sType, priorities->pNext, 1, {VK_QUEUE_GLOBAL_PRIORITY_MEDIUM}};
    }
  });
}

void get_physical_device_memory_properties(PhysicalDevice* physical,
                                           VkPhysicalDeviceMemoryProperties* properties) {
  constexpr VkMemoryPropertyFlags kHostFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                               VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                               VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  *properties = {};
  for (const device::Heap& heap : physical->hardware().heaps) {
    const uint32_t index = properties->memoryHeapCount++;
    properties->memoryHeaps[index] = {heap.size,
                                      heap.device_local ? VkFlags{VK_MEMORY_HEAP_DEVICE_LOCAL_BIT} : 0};
    properties->memoryTypes[index] = {(heap.device_local ? VkFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT} : 0) |
                                          (heap.host_visible ? kHostFlags : 0U),
                                      index};
  }
  properties->memoryTypeCount = properties->memoryHeapCount;
}

void get_physical_device_memory_properties2(PhysicalDevice* physical,
                                            VkPhysicalDeviceMemoryProperties2* properties) {
  get_physical_device_memory_properties(physical, &properties->memoryProperties);
  auto* budget = find_output<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(properties->pNext);
  if (!budget) return;
  *budget = {budget->sType, budget->pNext};
  for (uint32_t heap = 0; heap < physical->hardware().heaps.size(); ++heap) {
    budget->heapUsage[heap] = physical->heap_usage[heap];
    budget->heapBudget[heap] =
        std::clamp<uint64_t>(budget->heapUsage[heap] + physical->adapter->available_memory(heap), 1,
                             physical->hardware().heaps[heap].size);
  }
}

VkResult get_physical_device_cooperative_matrix_properties(PhysicalDevice* physical, uint32_t* count,
                                                           VkCooperativeMatrixPropertiesKHR* properties) {
  return enumerate_shapes(*physical, false, count, properties, [](auto& item, const MatrixShape& shape) {
    item.MSize = shape.m;
    item.NSize = shape.n;
    item.KSize = shape.k;
  });
}

VkResult get_physical_device_cooperative_matrix_flexible_dimensions_properties(
    PhysicalDevice* physical, uint32_t* count,
    VkCooperativeMatrixFlexibleDimensionsPropertiesNV* properties) {
  return enumerate_shapes(*physical, true, count, properties, [](auto& item, const MatrixShape& shape) {
    item.MGranularity = shape.m;
    item.NGranularity = shape.n;
    item.KGranularity = shape.k;
    item.workgroupInvocations = shape.invocations;
  });
}

VkResult get_physical_device_tool_properties(PhysicalDevice*, uint32_t* count,
                                             VkPhysicalDeviceToolProperties*) {
  *count = 0;
  return VK_SUCCESS;
}

void get_physical_device_external_fence_properties(PhysicalDevice*, const VkPhysicalDeviceExternalFenceInfo*,
                                                   VkExternalFenceProperties* properties) {
  *properties = {properties->sType, properties->pNext};
}

void get_physical_device_external_semaphore_properties(PhysicalDevice*,
                                                       const VkPhysicalDeviceExternalSemaphoreInfo*,
                                                       VkExternalSemaphoreProperties* properties) {
  *properties = {properties->sType, properties->pNext};
}

}  // namespace tessera::vulkan
