// That multiply loops get Hopper's fast instructions. The conformance cases check their results.
#include <gtest/gtest.h>

#include <string>

#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera {
namespace {

// The assembly of a loop over 128x256 tiles of this depth, with `extra` in its body.
std::string compile_loop(unsigned depth, const std::string& extra = "") {
  const std::string sum = "cmat<f32, workgroup, 128, 256, accumulator>";
  auto load = [](const char* name, const std::string& type, const char* origin, const std::string& span) {
    return concat("%", name, "_origin: i32x2 = vec ", origin, "\n%", name, "_span: i32x2 = vec ", span, "\n%",
                  name, ": ", type, " = cmat_load_tensor %data, 0, -1, true, %ones, %sizes, %strides, %",
                  name, "_origin, %", name, "_span, 0, undef:i32, undef:i32, undef:i32x4, undef:", type,
                  " unit_size=2 align=16\n");
  };
  const std::string text =
      concat(R"(shader "loop" workgroup=256 subgroup=32
function ^main {
%data: i64 = descriptor_read 0
%end: i32 = workgroup_count axis=2
%ones: i32x2 = vec 1, 1
%sizes: i32x2 = vec 4096, 4096
%strides: i32x2 = vec 4096, 1
%zero: )",
             sum, " = cmat_construct 0.0\n%total: ", sum, " = loop ^k 0, %zero (%k: i32, %sum: ", sum, R"() {
%done: bool = uge %k, %end
if ^test %done {
break ^k %sum
} else {
break ^test
}
)",
             load("a", concat("cmat<f16, workgroup, 128, ", depth, ", a>"), "0, %k", concat("128, ", depth)),
             load("b", concat("cmat<f16, workgroup, ", depth, ", 256, b>"), "%k, 0", concat(depth, ", 256")),
             "%more: ", sum, " = cmat_muladd %a, %b, %sum\n", extra, "%next: i32 = iadd %k, ", depth, R"(
continue ^k %next, %more
}
cmat_store %data, 0, -1, true, 1024, %total layout=row align=16
break ^main
}
)");
  return compile_ir(text, {.target = {Isa::sm90, 0, matrix_shapes(Isa::sm90)},
                           .keep_text = true,
                           .debug = {.validate = true}})
      .assembly;
}

size_t count(const std::string& text, const std::string& part) {
  size_t found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(Sm90Pipeline, CopiesRunAheadAndMultipliesStayInFlight) {
  const std::string assembly = compile_loop(64);
  EXPECT_EQ(count(assembly, "HGMMA.64x256x16.F32"), 4U);
  EXPECT_EQ(count(assembly, "DEPBAR.LE SB0, 0x1"), 1U);
  EXPECT_EQ(count(assembly, "WARPGROUP.DEPBAR.LE gsb0, 0x1"), 1U);
  EXPECT_EQ(count(assembly, "STL"), 0U);
}

TEST(Sm90Pipeline, ShallowStepsAreMergedAndLeaveALoopForTheRest) {
  EXPECT_EQ(count(compile_loop(16), "HGMMA.64x256x16.F32"), 4U + 1U);
}

TEST(Sm90Pipeline, NothingIsCopiedAheadOfTheLoopsOwnStores) {
  const std::string assembly = compile_loop(64, "store %data, %k, -1, true, %k align=4\n");
  EXPECT_EQ(count(assembly, "DEPBAR.LE SB0"), count(assembly, "DEPBAR.LE SB0, 0x0"));
  EXPECT_EQ(count(assembly, "LDGSTS"), 12U);
}

}  // namespace
}  // namespace tessera
