#include "vulkan/formats.h"

#include <bit>
#include <cmath>

#include "util/bits.h"
#include "util/float_formats.h"
#include "util/text.h"
#include "vulkan/boundary.h"
#include "vulkan/memory.h"
#include "vulkan/physical_device.h"

namespace tessera::vulkan {
namespace {

struct FormatEntry {
  VkFormat name;
  TexelFormat texel;
};

constexpr FormatEntry kFormats[] = {
#include "vulkan/format_table.inc"
};

const TexelFormat* find_format(VkFormat name) {
  const auto* entry = std::ranges::find(kFormats, name, &FormatEntry::name);
  return entry != std::end(kFormats) ? &entry->texel : nullptr;
}

bool is_storable(const TexelFormat& format) {
  return format.numeric != Numeric::srgb && format.numeric != Numeric::shared_exponent;
}

constexpr VkFormatFeatureFlags2 kWithoutFormat = VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT |
                                                 VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT;

bool is_one_word(const TexelFormat& format) { return format.bytes == 4 && format.bits[0] == 32; }

// No queue here can render, but some compute programs, such as Amber, make a frame buffer regardless.
bool poses_as_attachment(const TexelFormat& format) {
  return &format == find_format(VK_FORMAT_B8G8R8A8_UNORM);
}

// Both tilings are the same.
VkFormatFeatureFlags2 image_features(const TexelFormat* format) {
  if (!format) return 0;
  VkFormatFeatureFlags2 features =
      VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_BIT | VK_FORMAT_FEATURE_2_TRANSFER_SRC_BIT |
      VK_FORMAT_FEATURE_2_TRANSFER_DST_BIT | VK_FORMAT_FEATURE_2_HOST_IMAGE_TRANSFER_BIT;
  if (format->numeric != Numeric::uint && format->numeric != Numeric::sint)
    features |= VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
  if (is_storable(*format)) features |= VK_FORMAT_FEATURE_2_STORAGE_IMAGE_BIT | kWithoutFormat;
  if (is_one_word(*format)) features |= VK_FORMAT_FEATURE_2_STORAGE_IMAGE_ATOMIC_BIT;
  if (poses_as_attachment(*format)) features |= VK_FORMAT_FEATURE_2_COLOR_ATTACHMENT_BIT;
  return features;
}

VkFormatFeatureFlags2 buffer_features(const TexelFormat* format) {
  if (!format || format->numeric == Numeric::srgb) return 0;
  VkFormatFeatureFlags2 features = VK_FORMAT_FEATURE_2_UNIFORM_TEXEL_BUFFER_BIT;
  if (is_storable(*format)) features |= VK_FORMAT_FEATURE_2_STORAGE_TEXEL_BUFFER_BIT | kWithoutFormat;
  if (is_one_word(*format)) features |= VK_FORMAT_FEATURE_2_STORAGE_TEXEL_BUFFER_ATOMIC_BIT;
  return features;
}

// The older flags stop short of bit 31.
VkFormatFeatureFlags narrow(VkFormatFeatureFlags2 features) {
  return static_cast<VkFormatFeatureFlags>(features & low_mask(31));
}

bool supports_usage(const TexelFormat& format, VkImageUsageFlags usage, VkImageCreateFlags flags) {
  VkImageUsageFlags allowed = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                              VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_HOST_TRANSFER_BIT;
  if (poses_as_attachment(format)) {
    allowed |= VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT |
               VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
  }
  if (is_storable(format) || (flags & VK_IMAGE_CREATE_EXTENDED_USAGE_BIT))
    allowed |= VK_IMAGE_USAGE_STORAGE_BIT;
  constexpr VkImageCreateFlags kFlags =
      VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT | VK_IMAGE_CREATE_ALIAS_BIT |
      VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT | VK_IMAGE_CREATE_EXTENDED_USAGE_BIT;
  return (usage & ~allowed) == 0 && (flags & ~kFlags) == 0;
}

double saturate(double value, double low, double high) {
  return std::isnan(value) ? 0 : std::clamp(value, low, high);
}

double encode_srgb(double linear) {
  return linear <= 0.0031308 ? linear * 12.92 : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
}

uint64_t pack_channel(const TexelFormat& format, const VkClearColorValue& color, int channel) {
  const unsigned bits = format.bits[channel];
  const double value = color.float32[channel];
  const auto top = static_cast<double>(low_mask(bits));
  const auto signed_top = static_cast<int64_t>(low_mask(bits - 1));
  switch (format.numeric) {
    case Numeric::uint: return std::min<uint64_t>(color.uint32[channel], low_mask(bits));
    case Numeric::sint:
      return static_cast<uint64_t>(std::clamp<int64_t>(color.int32[channel], -signed_top - 1, signed_top));
    case Numeric::snorm:
      return static_cast<uint64_t>(std::llround(saturate(value, -1, 1) * static_cast<double>(signed_top)));
    case Numeric::sfloat: return bits == 32 ? color.uint32[channel] : encode_float(kFloat16, value);
    case Numeric::ufloat:
      return encode_float({5, static_cast<uint8_t>(bits - 5)}, value < 0 ? 0 : value, Rounding::toward_zero);
    default:
      const double unit = saturate(value, 0, 1);
      return static_cast<uint64_t>(
          std::llround((format.numeric == Numeric::srgb && channel < 3 ? encode_srgb(unit) : unit) * top));
  }
}

// As the specification's "RGB to Shared Exponent Conversion" gives it.
uint32_t pack_shared_exponent(const VkClearColorValue& color) {
  constexpr int kMantissaBits = 9, kBias = 15;
  constexpr double kLargest = 511.0 / 512 * 65536;
  double channels[3];
  for (int i = 0; i < 3; ++i) channels[i] = saturate(color.float32[i], 0, kLargest);
  const double largest = std::ranges::max(channels);
  int exponent = std::max(std::ilogb(largest), -kBias - 1) + 1 + kBias;
  auto mantissa = [&](double value) {
    return static_cast<uint32_t>(std::lround(std::ldexp(value, kBias + kMantissaBits - exponent)));
  };
  if (mantissa(largest) == 1 << kMantissaBits) ++exponent;
  return mantissa(channels[0]) | mantissa(channels[1]) << 9 | mantissa(channels[2]) << 18 |
         static_cast<uint32_t>(exponent) << 27;
}

}  // namespace

const TexelFormat& texel_format(VkFormat format) {
  const TexelFormat* found = find_format(format);
  if (!found)
    throw Error(VK_ERROR_FORMAT_NOT_SUPPORTED,
                concat("VkFormat ", static_cast<int>(format), " is not supported"));
  return *found;
}

std::array<uint32_t, 4> pack_texels(const TexelFormat& format, const VkClearColorValue& color) {
  std::array<uint32_t, 4> words{};
  if (format.numeric == Numeric::shared_exponent) {
    words.fill(pack_shared_exponent(color));
    return words;
  }
  for (int channel = 0; channel < 4; ++channel) {
    if (format.bits[channel] == 0) continue;
    const auto field =
        static_cast<uint32_t>(pack_channel(format, color, channel) & low_mask(format.bits[channel]));
    for (unsigned bit = format.first_bit[channel]; bit < 128; bit += format.bytes * 8)
      words[bit / 32] |= field << bit % 32;
  }
  return words;
}

void get_physical_device_format_properties(PhysicalDevice*, VkFormat format, VkFormatProperties* properties) {
  const TexelFormat* texel = find_format(format);
  *properties = {narrow(image_features(texel)), narrow(image_features(texel)),
                 narrow(buffer_features(texel))};
}

void get_physical_device_format_properties2(PhysicalDevice* physical, VkFormat format,
                                            VkFormatProperties2* properties) {
  get_physical_device_format_properties(physical, format, &properties->formatProperties);
  if (auto* wide = find_output<VkFormatProperties3>(properties->pNext)) {
    wide->linearTilingFeatures = wide->optimalTilingFeatures = image_features(find_format(format));
    wide->bufferFeatures = buffer_features(find_format(format));
  }
}

VkResult get_physical_device_image_format_properties(PhysicalDevice* physical, VkFormat format,
                                                     VkImageType type, VkImageTiling, VkImageUsageFlags usage,
                                                     VkImageCreateFlags flags,
                                                     VkImageFormatProperties* properties) {
  *properties = {};
  const TexelFormat* texel = find_format(format);
  if (!texel || !supports_usage(*texel, usage, flags)) return VK_ERROR_FORMAT_NOT_SUPPORTED;
  const VkPhysicalDeviceLimits& limits = physical->properties.limits;
  const bool solid = type == VK_IMAGE_TYPE_3D;
  const uint32_t side = solid ? limits.maxImageDimension3D : limits.maxImageDimension2D;
  *properties = {.maxExtent = {side, type == VK_IMAGE_TYPE_1D ? 1 : side, solid ? side : 1},
                 .maxMipLevels = static_cast<uint32_t>(std::bit_width(side)),
                 .maxArrayLayers = solid ? 1 : limits.maxImageArrayLayers,
                 .sampleCounts = VK_SAMPLE_COUNT_1_BIT,
                 .maxResourceSize = kMaxImageSize};
  return VK_SUCCESS;
}

VkResult get_physical_device_image_format_properties2(PhysicalDevice* physical,
                                                      const VkPhysicalDeviceImageFormatInfo2* info,
                                                      VkImageFormatProperties2* properties) {
  if (auto* query = find_output<VkHostImageCopyDevicePerformanceQuery>(properties->pNext)) {
    query->identicalMemoryLayout = query->optimalDeviceAccess = VK_TRUE;
  }
  const auto* external = find<VkPhysicalDeviceExternalImageFormatInfo>(info->pNext);
  if (external && external->handleType) {
    const VkExternalMemoryProperties memory = external_memory_properties(external->handleType);
    if (auto* result = find_output<VkExternalImageFormatProperties>(properties->pNext))
      result->externalMemoryProperties = memory;
    properties->imageFormatProperties = {};
    if (!memory.externalMemoryFeatures) return VK_ERROR_FORMAT_NOT_SUPPORTED;
  }
  return get_physical_device_image_format_properties(physical, info->format, info->type, info->tiling,
                                                     info->usage, info->flags,
                                                     &properties->imageFormatProperties);
}

void get_physical_device_sparse_image_format_properties(PhysicalDevice*, VkFormat, VkImageType,
                                                        VkSampleCountFlagBits, VkImageUsageFlags,
                                                        VkImageTiling, uint32_t* count,
                                                        VkSparseImageFormatProperties*) {
  *count = 0;
}

void get_physical_device_sparse_image_format_properties2(PhysicalDevice*,
                                                         const VkPhysicalDeviceSparseImageFormatInfo2*,
                                                         uint32_t* count, VkSparseImageFormatProperties2*) {
  *count = 0;
}

}  // namespace tessera::vulkan
