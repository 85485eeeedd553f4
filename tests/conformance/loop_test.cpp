// Loops that the compiler reshapes, at trip counts on both sides of each unrolling factor.
#include <numeric>

#include "conformance/harness.h"
#include "util/text.h"

namespace tessera::conformance {
namespace {

CASES {
  for (uint32_t length : {0, 1, 3, 4, 5, 8, 23}) {
    add_case(concat("loop.row_for_each_invocation.", length), [=] {
      constexpr uint32_t kRows = 40;
      std::vector<uint32_t> table(kRows * length + 1), hashes(kRows), expected(kRows);
      std::iota(table.begin(), table.end(), 7);
      for (uint32_t i = 0; i < kRows * length; ++i)
        expected[i / length] = expected[i / length] * 31 + table[i];
      run(R"(layout(local_size_x = 40) in;
             BUFFER(0, uint, table);
             BUFFER(1, uint, hashes);
             layout(push_constant) uniform Push { int count; };
             void main() {
               uint hash = 0;
               for (int i = 0; i < count; ++i) hash = hash * 31 + table[ID * count + i];
               hashes[ID] = hash;
             })",
          {table, hashes}, {.push = {length}});
      expect_equal(hashes, expected);
    });
  }
}

}  // namespace
}  // namespace tessera::conformance
