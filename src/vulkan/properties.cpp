// The values of a physical device's properties and limits.
#include <algorithm>

#include "util/text.h"
#include "vulkan/build_id.h"
#include "vulkan/physical_device.h"

namespace tessera::vulkan {
namespace {

constexpr uint32_t kMaxDynamicBuffers = 64;
constexpr uint32_t kMaxInlineUniformBlocks = 64;

uint64_t largest_heap(const device::Properties& hardware) {
  return std::ranges::max(hardware.heaps, {}, &device::Heap::size).size;
}

VkPhysicalDeviceType device_type(device::DeviceType type) {
  if (type == device::DeviceType::cpu) return VK_PHYSICAL_DEVICE_TYPE_CPU;
  return type == device::DeviceType::discrete_gpu ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                                                  : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

void describe_resource_limits(VkPhysicalDeviceLimits& limits, const device::Properties& hardware) {
  limits.maxImageDimension1D = limits.maxImageDimension2D = limits.maxImageDimensionCube = 16384;
  limits.maxImageDimension3D = limits.maxImageArrayLayers = 2048;
  limits.maxTexelBufferElements = 1 << 27;
  limits.maxUniformBufferRange = 1 << 20;
  limits.maxStorageBufferRange = hardware.max_buffer_range;
  limits.maxPushConstantsSize = kMaxPushConstantsSize;
  limits.maxMemoryAllocationCount = limits.maxSamplerAllocationCount = 32768;
  limits.bufferImageGranularity = 1;
  limits.minMemoryMapAlignment = limits.nonCoherentAtomSize = kResourceAlignment;
  limits.minTexelBufferOffsetAlignment = 16;
  limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment = hardware.buffer_alignment;
  limits.optimalBufferCopyOffsetAlignment = limits.optimalBufferCopyRowPitchAlignment = 1;

  limits.maxBoundDescriptorSets = kMaxDescriptorSets;
  limits.maxPerStageDescriptorSamplers = limits.maxPerStageDescriptorUniformBuffers =
      limits.maxPerStageDescriptorStorageBuffers = limits.maxPerStageDescriptorSampledImages =
          limits.maxPerStageDescriptorStorageImages = limits.maxPerStageResources = kMaxDescriptorsPerSet;
  limits.maxDescriptorSetSamplers = limits.maxDescriptorSetUniformBuffers =
      limits.maxDescriptorSetStorageBuffers = limits.maxDescriptorSetSampledImages =
          limits.maxDescriptorSetStorageImages = kMaxDescriptorsPerSet;
  limits.maxDescriptorSetUniformBuffersDynamic = limits.maxDescriptorSetStorageBuffersDynamic =
      kMaxDynamicBuffers;

  limits.subTexelPrecisionBits = limits.mipmapPrecisionBits = 8;
  limits.maxSamplerLodBias = 16;
  limits.maxSamplerAnisotropy = 1;
  limits.minTexelOffset = limits.minTexelGatherOffset = -32;
  limits.maxTexelOffset = limits.maxTexelGatherOffset = 31;
  limits.sampledImageColorSampleCounts = limits.sampledImageIntegerSampleCounts =
      limits.sampledImageDepthSampleCounts = limits.sampledImageStencilSampleCounts =
          limits.storageImageSampleCounts = VK_SAMPLE_COUNT_1_BIT;
}

void describe_identity(ExtendedProperties& p, const device::Properties& hardware) {
  std::ranges::copy(hardware.uuid, p.deviceUUID);
  std::ranges::copy(build_id(), p.driverUUID);
  std::ranges::copy(build_id(), p.shaderBinaryUUID);
  std::ranges::copy(build_id(), p.optimalTilingLayoutUUID);
  // driverID and conformanceVersion stay 0: Khronos has assigned us no ID, and we claim no conformance.
  copy_text(p.driverName, "Tessera");
  copy_text(p.driverInfo, concat("Tessera ", TESSERA_MAJOR, '.', TESSERA_MINOR, '.', TESSERA_PATCH));
  p.shaderSMCount = hardware.multiprocessors;
  p.shaderWarpsPerSM = hardware.warps_per_multiprocessor;
  if (const auto& pci = hardware.pci) {
    p.pciDomain = pci->domain;
    p.pciBus = pci->bus;
    p.pciDevice = pci->device;
    p.pciFunction = pci->function;
  }
  if (const auto& node = hardware.drm_primary) {
    p.hasPrimary = VK_TRUE;
    p.primaryMajor = node->major_number;
    p.primaryMinor = node->minor_number;
  }
  if (const auto& node = hardware.drm_render) {
    p.hasRender = VK_TRUE;
    p.renderMajor = node->major_number;
    p.renderMinor = node->minor_number;
  }
}

void describe_subgroups(ExtendedProperties& p, const device::Properties& hardware) {
  p.subgroupSize = hardware.subgroup_size;
  p.minSubgroupSize = hardware.min_subgroup_size;
  p.maxSubgroupSize = hardware.max_subgroup_size;
  p.maxComputeWorkgroupSubgroups = hardware.max_invocations / hardware.min_subgroup_size;
  p.subgroupSupportedStages = p.requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  p.subgroupSupportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT |
                                  VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
                                  VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT |
                                  VK_SUBGROUP_FEATURE_CLUSTERED_BIT | VK_SUBGROUP_FEATURE_QUAD_BIT |
                                  VK_SUBGROUP_FEATURE_ROTATE_BIT | VK_SUBGROUP_FEATURE_ROTATE_CLUSTERED_BIT;
  p.cooperativeMatrixSupportedStages = VK_SHADER_STAGE_COMPUTE_BIT;
  for (const MatrixShape& shape : hardware.target.matrix_shapes) {
    p.cooperativeMatrixWorkgroupScopeMaxWorkgroupSize =
        std::max<uint32_t>(p.cooperativeMatrixWorkgroupScopeMaxWorkgroupSize, shape.invocations);
  }
  p.cooperativeMatrixFlexibleDimensionsMaxDimension = kMaxMatrixDimension;
  p.cooperativeMatrixWorkgroupScopeReservedSharedMemory = hardware.matrix_reserved_shared_memory;
}

void describe_arithmetic(ExtendedProperties& p, const Target& target) {
  p.denormBehaviorIndependence = p.roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  p.shaderSignedZeroInfNanPreserveFloat16 = p.shaderSignedZeroInfNanPreserveFloat32 =
      p.shaderSignedZeroInfNanPreserveFloat64 = VK_TRUE;
  p.shaderDenormPreserveFloat16 = p.shaderDenormPreserveFloat32 = p.shaderDenormPreserveFloat64 = VK_TRUE;
  p.shaderRoundingModeRTEFloat16 = p.shaderRoundingModeRTEFloat32 = p.shaderRoundingModeRTEFloat64 = VK_TRUE;
  p.integerDotProduct4x8BitPackedSignedAccelerated = p.integerDotProduct4x8BitPackedUnsignedAccelerated =
      p.integerDotProduct4x8BitPackedMixedSignednessAccelerated = target.isa != Isa::interp;
}

void describe_descriptors(ExtendedProperties& p) {
  p.maxPerSetDescriptors = p.maxPerStageUpdateAfterBindResources = kMaxDescriptorsPerSet;
  p.maxUpdateAfterBindDescriptorsInAllPools = UINT32_MAX;
  p.maxPerStageDescriptorUpdateAfterBindSamplers = p.maxPerStageDescriptorUpdateAfterBindUniformBuffers =
      p.maxPerStageDescriptorUpdateAfterBindStorageBuffers =
          p.maxPerStageDescriptorUpdateAfterBindSampledImages =
              p.maxPerStageDescriptorUpdateAfterBindStorageImages = kMaxDescriptorsPerSet;
  p.maxDescriptorSetUpdateAfterBindSamplers = p.maxDescriptorSetUpdateAfterBindUniformBuffers =
      p.maxDescriptorSetUpdateAfterBindStorageBuffers = p.maxDescriptorSetUpdateAfterBindSampledImages =
          p.maxDescriptorSetUpdateAfterBindStorageImages = kMaxDescriptorsPerSet;
  p.maxDescriptorSetUpdateAfterBindUniformBuffersDynamic =
      p.maxDescriptorSetUpdateAfterBindStorageBuffersDynamic = kMaxDynamicBuffers;
  p.shaderUniformBufferArrayNonUniformIndexingNative = p.shaderStorageBufferArrayNonUniformIndexingNative =
      p.shaderSampledImageArrayNonUniformIndexingNative = p.shaderStorageImageArrayNonUniformIndexingNative =
          VK_TRUE;
  p.maxPushDescriptors = 64;
  p.maxCombinedImageSamplerDescriptorCount = 1;
  p.maxInlineUniformBlockSize = kMaxInlineUniformBlockSize;
  p.maxInlineUniformTotalSize = kMaxInlineUniformBlockSize * kMaxInlineUniformBlocks;
  p.maxPerStageDescriptorInlineUniformBlocks = p.maxPerStageDescriptorUpdateAfterBindInlineUniformBlocks =
      p.maxDescriptorSetInlineUniformBlocks = p.maxDescriptorSetUpdateAfterBindInlineUniformBlocks =
          kMaxInlineUniformBlocks;
}

void describe_memory(ExtendedProperties& p, const device::Properties& hardware) {
  p.maxMemoryAllocationSize = p.maxBufferSize = largest_heap(hardware);
  p.minImportedHostPointerAlignment = hardware.import_alignment;
  p.storageTexelBufferOffsetAlignmentBytes = p.uniformTexelBufferOffsetAlignmentBytes = 16;
  p.storageTexelBufferOffsetSingleTexelAlignment = p.uniformTexelBufferOffsetSingleTexelAlignment = VK_TRUE;
  p.identicalMemoryTypeRequirements = hardware.heaps.size() == 1;
  p.robustBufferAccessUpdateAfterBind = VK_TRUE;
  p.robustStorageBufferAccessSizeAlignment = p.robustUniformBufferAccessSizeAlignment = 1;
  p.defaultRobustnessStorageBuffers = p.defaultRobustnessUniformBuffers = p.defaultRobustnessVertexInputs =
      VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED;
  p.defaultRobustnessImages = VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_ROBUST_IMAGE_ACCESS_2;
}

}  // namespace

VkPhysicalDeviceProperties describe_core(const device::Properties& hardware) {
  VkPhysicalDeviceProperties properties{
      .apiVersion = kApiVersion,
      .driverVersion = VK_MAKE_API_VERSION(0, TESSERA_MAJOR, TESSERA_MINOR, TESSERA_PATCH),
      .vendorID = hardware.vendor_id,
      .deviceID = hardware.device_id,
      .deviceType = device_type(hardware.type)};
  copy_text(properties.deviceName, hardware.name);
  std::ranges::copy(build_id(), properties.pipelineCacheUUID);

  // The limits of graphics stages stay 0.
  VkPhysicalDeviceLimits& limits = properties.limits;
  describe_resource_limits(limits, hardware);
  limits.maxComputeSharedMemorySize = hardware.max_shared_memory;
  limits.maxComputeWorkGroupInvocations = hardware.max_invocations;
  std::ranges::copy(hardware.max_workgroup_count, limits.maxComputeWorkGroupCount);
  std::ranges::copy(hardware.max_workgroup_size, limits.maxComputeWorkGroupSize);
  limits.timestampComputeAndGraphics = VK_TRUE;
  limits.timestampPeriod = 1;
  limits.discreteQueuePriorities = 2;
  return properties;
}

ExtendedProperties describe_extended(const device::Properties& hardware) {
  ExtendedProperties properties{};
  describe_identity(properties, hardware);
  describe_subgroups(properties, hardware);
  describe_arithmetic(properties, hardware.target);
  describe_descriptors(properties);
  describe_memory(properties, hardware);
  properties.maxTimelineSemaphoreValueDifference = UINT64_MAX;
  return properties;
}

}  // namespace tessera::vulkan
