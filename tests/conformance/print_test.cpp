// debugPrintf reaches the application's messengers.
#include <algorithm>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

std::vector<std::string> printed_by(std::string_view source, Groups groups = {}) {
  if (!std::string_view(device().capabilities().properties.deviceName).starts_with("Tessera")) {
    throw NotSupported("other drivers leave debugPrintf to a layer");
  }
  run(source, {}, {.groups = groups, .push = {-3, 0.5f}});
  return take_messages();
}

CASE("debug_printf.formats") {
  const std::vector<std::string> expected{"-3 4294967293 fffffffd 100%", "0.50  1.5 | 0.5, 1.0, 1.5",
                                          "12884901888 -3 0.25", "plain"};
  EXPECT_EQ(printed_by(R"(layout(push_constant) uniform Push { int i; float f; };
      void main() {
        debugPrintfEXT("%d %u %x 100%%\n", i, uint(i), i);
        debugPrintfEXT("%.2f %4.1f | %.1v3f", f, 3 * f, f * vec3(1, 2, 3));
        debugPrintfEXT("%lu %d %g", uint64_t(-i) << 32, int16_t(i), float16_t(f * f));
        debugPrintfEXT("plain");
      })"),
            expected);
}

CASE("debug_printf.from_many_invocations") {
  std::vector<std::string> printed = printed_by(R"(layout(local_size_x = 40) in;
      void main() { if (ID % 25 == 0) debugPrintfEXT("%03u", ID); })",
                                                {3});
  std::ranges::sort(printed);
  EXPECT_EQ(printed, (std::vector<std::string>{"000", "025", "050", "075", "100"}));
}

}  // namespace
}  // namespace tessera::conformance
