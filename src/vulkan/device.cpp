#include "vulkan/device.h"

#include "util/text.h"
#include "vulkan/boundary.h"
#include "vulkan/queue.h"

namespace tessera::vulkan {
namespace {

FeatureSet enable_features(const PhysicalDevice& physical, const VkDeviceCreateInfo& info) {
  VkPhysicalDeviceFeatures2 chain{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                  const_cast<void*>(info.pNext)};
  if (info.pEnabledFeatures) chain.features = *info.pEnabledFeatures;
  FeatureSet enabled;
  for_each_feature(&chain, [&](Feature feature, VkBool32 wanted) {
    if (!wanted) return;
    if (!physical.features.has(feature)) {
      throw Error(VK_ERROR_FEATURE_NOT_PRESENT,
                  concat("the feature ", feature_name(feature), " is not supported"));
    }
    enabled.set(feature);
  });
  return enabled;
}

}  // namespace

struct PrivateDataSlot : Object {
  explicit PrivateDataSlot(uint64_t unique) : id(unique) {}
  // Never reused, so a new slot cannot find an old one's data.
  uint64_t id;
};

Device::Device(PhysicalDevice& physical_device, const VkDeviceCreateInfo& info,
               const Allocator& host_allocator)
    : physical(physical_device),
      allocator(host_allocator),
      extensions(
          enable_extensions({info.ppEnabledExtensionNames, info.enabledExtensionCount}, physical.extensions)),
      features(enable_features(physical, info)),
      hardware(physical.adapter->open()),
      disk_cache(physical.instance.settings.cache_directory) {
  for (const VkDeviceQueueCreateInfo& family : std::span(info.pQueueCreateInfos, info.queueCreateInfoCount)) {
    const auto* priority = find<VkDeviceQueueGlobalPriorityCreateInfo>(family.pNext);
    if (priority && priority->globalPriority != VK_QUEUE_GLOBAL_PRIORITY_MEDIUM &&
        features.has(Feature::globalPriorityQuery)) {
      throw Error(VK_ERROR_INITIALIZATION_FAILED, "queues have medium global priority only");
    }
    for (uint32_t i = 0; i < family.queueCount; ++i) queues.push_back(std::make_unique<Queue>(*this));
  }
}

// One queue's thread may be waiting on another queue, so all stop before any goes.
Device::~Device() {
  for (const auto& queue : queues) queue->stop();
}

bool Device::mark_lost() {
  const std::lock_guard lock(sync_mutex);
  progress.notify_all();
  return !lost_.exchange(true);
}

void Device::throw_if_lost() const {
  if (lost_) throw Error(VK_ERROR_DEVICE_LOST, "the device is lost");
}

SharedBlock::SharedBlock(Device& device, size_t bytes) : device_(device) {
  const std::lock_guard lock(device.mutex);
  HostBlock::operator=(device.shared_heap.allocate(bytes));
}

SharedBlock::~SharedBlock() {
  const std::lock_guard lock(device_.mutex);
  device_.shared_heap.free(*this);
}

VkResult create_device(PhysicalDevice* physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  const Allocator allocator = physical->instance.allocator.overridden_by(callbacks);
  *device = handle(allocator.create<Device>(VK_SYSTEM_ALLOCATION_SCOPE_DEVICE, *physical, *info, allocator));
  return VK_SUCCESS;
}

void destroy_device(Device* device, const VkAllocationCallbacks* callbacks) {
  if (device) device->destroy(callbacks, device);
}

void get_device_queue(Device* device, uint32_t family, uint32_t index, VkQueue* queue) {
  *queue = family == 0 && index < device->queues.size() ? handle(device->queues[index].get()) : nullptr;
}

void get_device_queue2(Device* device, const VkDeviceQueueInfo2* info, VkQueue* queue) {
  *queue = nullptr;
  if (info->flags == 0) get_device_queue(device, info->queueFamilyIndex, info->queueIndex, queue);
}

VkResult device_wait_idle(Device* device) {
  for (const auto& queue : device->queues) queue_wait_idle(queue.get());
  return VK_SUCCESS;
}

VkResult create_private_data_slot(Device* device, const VkPrivateDataSlotCreateInfo*,
                                  const VkAllocationCallbacks* callbacks, VkPrivateDataSlot* slot) {
  const std::lock_guard lock(device->mutex);
  return device->create<PrivateDataSlot>(callbacks, slot, ++device->private_data_slots);
}

void destroy_private_data_slot(Device* device, PrivateDataSlot* slot,
                               const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, slot);
}

VkResult set_private_data(Device* device, VkObjectType, uint64_t object, PrivateDataSlot* slot,
                          uint64_t data) {
  const std::lock_guard lock(device->mutex);
  auto& entries = reinterpret_cast<Object*>(object)->private_data;
  std::erase_if(entries, [&](const auto& entry) { return entry.first == slot->id; });
  entries.emplace_back(slot->id, data);
  return VK_SUCCESS;
}

void get_private_data(Device* device, VkObjectType, uint64_t object, PrivateDataSlot* slot, uint64_t* data) {
  const std::lock_guard lock(device->mutex);
  *data = 0;
  for (const auto& [id, value] : reinterpret_cast<const Object*>(object)->private_data) {
    if (id == slot->id) *data = value;
  }
}

}  // namespace tessera::vulkan
