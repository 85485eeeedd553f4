// What a conformance case is written with. A case reaches the driver only through the Vulkan loader.
//
//   CASE("compute.basic.double") {
//     std::vector<uint32_t> values{1, 2, 3, 4};
//     run(R"(layout(local_size_x = 4) in;
//            BUFFER(0, uint, values);
//            void main() { values[ID] *= 2; })", {values});
//     expect_equal(values, {2, 4, 6, 8});
//   }
//
// A case is skipped when it throws NotSupported, as run() does where the device lacks a capability of the
// shader. It fails on any other exception and on any error from the validation layer.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "conformance/shader.h"
#include "tools/client/elements.h"
#include "tools/client/pipeline.h"
#include "util/text.h"

namespace tessera::conformance {

using namespace client;

// Declares one case. The last part of the dotted name is GoogleTest's test name, and the rest its suite.
#define CASE(name) CONFORMANCE_BLOCK(__LINE__, name)
// Declares a block that calls add_case(), for cases generated over types and shapes.
#define CASES CONFORMANCE_BLOCK(__LINE__, nullptr)

#define CONFORMANCE_BLOCK(line, name) CONFORMANCE_BLOCK_AT(line, name)
#define CONFORMANCE_BLOCK_AT(line, name)                                    \
  void block_##line();                                                      \
  [[maybe_unused]] const bool kAdded##line = add_block(name, block_##line); \
  void block_##line()

void add_case(const std::string& name, std::function<void()> body);
bool add_block(const char* name, void (*block)()) noexcept;

// All cases share these. The robust device has robustBufferAccess2 and the like enabled.
const Instance& instance();
const Device& device();
const Device& robust_device();

// A device of its own, made with these TESSERA_* variables, as NAME=VALUE. Until it is destroyed, it is what
// device() gives and run() uses. Other profile and subgroup settings of the environment don't apply to it.
class ScopedSettings {
 public:
  explicit ScopedSettings(std::vector<std::string> assignments);
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings();

 private:
  std::vector<std::pair<std::string, std::optional<std::string>>> saved_;
};

// The texts of the driver's debug messages since this case began or last asked.
std::vector<std::string> take_messages();
// For cases that hand the driver something invalid on purpose; lasts until the case ends.
void ignore_validation_errors();

// A binding for run(). A vector becomes a storage buffer, and is read back unless it is const.
struct Binding {
  template <class T>
  Binding(std::vector<T>& values)
      : input(std::as_bytes(std::span(values))), output(std::as_writable_bytes(std::span(values))) {}
  template <class T>
  Binding(const std::vector<T>& values) : input(std::as_bytes(std::span(values))) {}
  Binding(const Descriptor& descriptor) : descriptor(descriptor) {}

  std::span<const std::byte> input;
  std::span<std::byte> output;
  Descriptor descriptor{};
};

struct RunOptions {
  Groups groups;
  std::vector<Word> push;
  std::vector<Word> specializations;
  uint32_t subgroup_size = 0;  // 0 leaves it to the device
  bool robust = false;
};

// Dispatches once, with `bindings` as bindings 0, 1 and so on. See to_spirv() for what `source` may be.
void run(std::string_view source, const std::vector<Binding>& bindings, const RunOptions& options = {});
void run(std::span<const uint32_t> spirv, const std::vector<Binding>& bindings,
         const RunOptions& options = {});

// The same values for the same arguments, everywhere. Bounds are inclusive.
std::vector<uint64_t> random_bits(size_t count, uint32_t seed);

template <class T>
std::vector<T> random_values(size_t count, std::type_identity_t<T> low, std::type_identity_t<T> high,
                             uint32_t seed = 1) {
  std::vector<T> values;
  for (const uint64_t bits : random_bits(count, seed)) {
    if constexpr (std::is_floating_point_v<T>) {
      values.push_back(
          static_cast<T>(low + (static_cast<double>(high) - low) * 0x1p-64 * static_cast<double>(bits)));
    } else {
      const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
      values.push_back(static_cast<T>(static_cast<uint64_t>(low) + (range ? bits % range : bits)));
    }
  }
  return values;
}

// Fails the case with the first few elements for which `differs` holds.
void report_differences(size_t actual_count, size_t expected_count, FunctionRef<bool(size_t)> differs,
                        FunctionRef<std::string(size_t)> describe);

// A value passes when it is within `absolute + relative * |expected|`. NaN matches NaN.
template <class T, class Expected = T>
void expect_near(const std::vector<T>& actual, const std::vector<Expected>& expected, double absolute,
                 double relative = 0) {
  const auto differs = [&](size_t i) {
    const double got = actual[i], wanted = expected[i];
    if (!std::isfinite(wanted)) return std::isnan(wanted) ? !std::isnan(got) : got != wanted;
    return !(std::abs(got - wanted) <= absolute + relative * std::abs(wanted));
  };
  report_differences(actual.size(), expected.size(), differs, [&](size_t i) {
    return concat(testing::PrintToString(+actual[i]), ", not ", testing::PrintToString(+expected[i]));
  });
}

template <class T>
void expect_equal(const std::vector<T>& actual, const std::vector<T>& expected) {
  if constexpr (std::is_floating_point_v<T>) {
    expect_near(actual, expected, 0);
  } else {
    report_differences(
        actual.size(), expected.size(), [&](size_t i) { return actual[i] != expected[i]; },
        [&](size_t i) { return concat(actual[i], ", not ", expected[i]); });
  }
}

}  // namespace tessera::conformance
