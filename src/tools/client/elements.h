// Arrays of numbers in any of the element types that cooperative matrices have.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "util/float_formats.h"

namespace tessera::client {

struct ElementType {
  VkComponentTypeKHR component;
  std::string_view name;
  std::string_view glsl;
  uint32_t bytes;
  const FloatFormat* format = nullptr;  // null for integers
  bool is_signed = true;

  // Floats round to nearest; integers wrap.
  void store(std::span<std::byte> array, size_t index, double value) const;
  double load(std::span<const std::byte> array, size_t index) const;

  std::vector<std::byte> pack(std::span<const double> values) const;
  std::vector<double> unpack(std::span<const std::byte> array) const;
};

inline constexpr ElementType kF16{VK_COMPONENT_TYPE_FLOAT16_KHR, "f16", "float16_t", 2, &kFloat16};
inline constexpr ElementType kF32{VK_COMPONENT_TYPE_FLOAT32_KHR, "f32", "float", 4, &kFloat32};
inline constexpr ElementType kF64{VK_COMPONENT_TYPE_FLOAT64_KHR, "f64", "double", 8, &kFloat64};
inline constexpr ElementType kBf16{VK_COMPONENT_TYPE_BFLOAT16_KHR, "bf16", "bfloat16_t", 2, &kBfloat16};
inline constexpr ElementType kFe4m3{VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT, "e4m3", "floate4m3_t", 1, &kE4M3};
inline constexpr ElementType kFe5m2{VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT, "e5m2", "floate5m2_t", 1, &kE5M2};
inline constexpr ElementType kS8{VK_COMPONENT_TYPE_SINT8_KHR, "s8", "int8_t", 1};
inline constexpr ElementType kS16{VK_COMPONENT_TYPE_SINT16_KHR, "s16", "int16_t", 2};
inline constexpr ElementType kS32{VK_COMPONENT_TYPE_SINT32_KHR, "s32", "int", 4};
inline constexpr ElementType kU8{VK_COMPONENT_TYPE_UINT8_KHR, "u8", "uint8_t", 1, nullptr, false};
inline constexpr ElementType kU16{VK_COMPONENT_TYPE_UINT16_KHR, "u16", "uint16_t", 2, nullptr, false};
inline constexpr ElementType kU32{VK_COMPONENT_TYPE_UINT32_KHR, "u32", "uint", 4, nullptr, false};

// Null for a type that is not listed above.
const ElementType* find_element_type(VkComponentTypeKHR component);

}  // namespace tessera::client
