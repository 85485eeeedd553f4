// Converts between doubles and packed elements.
#include "tools/client/elements.h"

#include <cstring>

#include "util/bits.h"

namespace tessera::client {

void ElementType::store(std::span<std::byte> array, size_t index, double value) const {
  const uint64_t bits =
      format ? encode_float(*format, value) : static_cast<uint64_t>(static_cast<int64_t>(value));
  std::memcpy(&array[index * bytes], &bits, bytes);
}

double ElementType::load(std::span<const std::byte> array, size_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, &array[index * bytes], bytes);
  if (format) return decode_float(*format, bits);
  return is_signed ? static_cast<double>(sign_extend(bits, bytes * 8)) : static_cast<double>(bits);
}

std::vector<std::byte> ElementType::pack(std::span<const double> values) const {
  std::vector<std::byte> array(values.size() * bytes);
  for (size_t i = 0; i < values.size(); ++i) store(array, i, values[i]);
  return array;
}

std::vector<double> ElementType::unpack(std::span<const std::byte> array) const {
  std::vector<double> values(array.size() / bytes);
  for (size_t i = 0; i < values.size(); ++i) values[i] = load(array, i);
  return values;
}

const ElementType* find_element_type(VkComponentTypeKHR component) {
  for (const ElementType* type :
       {&kF16, &kF32, &kF64, &kBf16, &kFe4m3, &kFe5m2, &kS8, &kS16, &kS32, &kU8, &kU16, &kU32}) {
    if (type->component == component) return type;
  }
  return nullptr;
}

}  // namespace tessera::client
