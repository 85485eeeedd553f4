// Creates the logical device and runs commands on its queue.
#include "tools/client/device.h"

#include <vector>

#include "tools/client/registry.h"
#include "util/text.h"

namespace tessera::client {
namespace {

constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

uint32_t find_compute_family(VkPhysicalDevice device) {
  const auto families = enumerate(VkQueueFamilyProperties{}, [&](uint32_t* count, auto* items) {
    vkGetPhysicalDeviceQueueFamilyProperties(device, count, items);
  });
  for (uint32_t family = 0; family < families.size(); ++family) {
    if (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) return family;
  }
  throw NotSupported("the device has no compute queue");
}

void disable_robustness(std::span<FeatureValues> features) {
  for (size_t i = 0; i < features.size(); ++i) {
    const auto members = feature_structs()[i].members;
    for (size_t member = 0; member < members.size(); ++member) {
      const std::string_view name = members[member];
      if (name.starts_with("robust") || name == "nullDescriptor") features[i].values[member] = VK_FALSE;
    }
  }
}

void barrier_to(VkCommandBuffer commands, VkPipelineStageFlags stages) {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, kWorkStages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace

Device::Device(const Instance& instance, VkPhysicalDevice physical, bool robust)
    : physical_(physical), capabilities_(instance, physical), queue_family_(find_compute_family(physical)) {
  std::vector<const char*> extensions;
  for (const char* extension : compute_extensions()) {
    if (capabilities_.has(extension)) extensions.push_back(extension);
  }
  std::vector<FeatureValues> features = capabilities_.features;
  if (!robust) disable_robustness(features);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family_,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = chain_features(features, capabilities_),
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device{};
  check(vkCreateDevice(physical, &info, nullptr, &device), "vkCreateDevice");
  handle_.reset(device);
  vkGetDeviceQueue(device, queue_family_, 0, &queue_);
}

void Device::require(std::string_view name) const {
  if (!capabilities_.has(name)) throw NotSupported(concat("the device lacks ", name));
}

void Device::require(const Multiply& multiply) const {
  if (capabilities_.has(multiply)) return;
  throw NotSupported(
      concat("the device lacks this ", multiply.m, "x", multiply.n, "x", multiply.k, " multiply"));
}

void Device::execute(FunctionRef<void(VkCommandBuffer)> record) const { Commands(*this, record).run(); }

Commands::Commands(const Device& device, FunctionRef<void(VkCommandBuffer)> record)
    : device_(device),
      pool_(device.handle(), vkCreateCommandPool,
            {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = device.queue_family()},
            "vkCreateCommandPool"),
      fence_(device.handle(), vkCreateFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
             "vkCreateFence") {
  const VkCommandBufferAllocateInfo allocate{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = pool_.get(),
                                             .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(device.handle(), &allocate, &handle_), "vkAllocateCommandBuffers");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(handle_, &begin), "vkBeginCommandBuffer");
  record(handle_);
  barrier_to(handle_, kWorkStages | VK_PIPELINE_STAGE_HOST_BIT);
  check(vkEndCommandBuffer(handle_), "vkEndCommandBuffer");
}

void Commands::run() const {
  VkFence fence = fence_.get();
  const VkSubmitInfo submit{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &handle_};
  check(vkQueueSubmit(device_.queue(), 1, &submit, fence), "vkQueueSubmit");
  check(vkWaitForFences(device_.handle(), 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
  check(vkResetFences(device_.handle(), 1, &fence), "vkResetFences");
}

void barrier(VkCommandBuffer commands) { barrier_to(commands, kWorkStages); }

}  // namespace tessera::client
