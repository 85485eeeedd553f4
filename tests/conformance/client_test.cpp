// Shaders of other programs, and patterns from them that once went wrong.
#include <algorithm>
#include <numeric>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

// From ncnn's padding layer: the lanes that are switched off would read before the buffer.
CASES {
  for (const uint32_t width : {4U, 16U}) {
    add_case(concat("client.padding.rows_of_", width), [=] {
      constexpr int kInner = 30, kOuter = 32;
      std::vector<uint32_t> inner(kInner * kInner), outer(kOuter * kOuter, 99), expected(outer.size());
      std::iota(inner.begin(), inner.end(), 1);
      for (int y = 0; y < kInner; ++y)
        std::copy_n(&inner[y * kInner], kInner, &expected[(y + 1) * kOuter + 1]);
      run(concat("layout(local_size_x = ", width, R"(, local_size_y = 4) in;
            BUFFER(0, uint, inner);
            BUFFER(1, uint, outer);
            layout(push_constant) uniform P { int pad, size, pitch; };
            void main() {
              ivec2 to = ivec2(gl_GlobalInvocationID.xy), from = to - pad;
              if (from.x >= 0 && from.x < size && from.y >= 0 && from.y < size) {
                outer[to.y * pitch + to.x] = inner[from.y * size + from.x];
              } else {
                outer[to.y * pitch + to.x] = 0;
              }
            })"),
          {inner, outer}, {.groups = {kOuter / width, kOuter / 4}, .push = {1, kInner, kOuter}});
      expect_equal(outer, expected);
    });
  }
}

}  // namespace
}  // namespace tessera::conformance
