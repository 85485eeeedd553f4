#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "tessera/compiler.h"

namespace tessera::ir {
namespace {

constexpr std::string_view kCanonical = R"(shader "sum" workgroup=64,2,1 subgroup=16
variable "tile" space=shared size=1024 align=16
function ^0 {
  %0: i64 = variable_base variable=0
  %1: f32 = loop ^1 0, -0.0 unroll=never (%2: i32, %3: f32) {
    %4: bool = uge %2, 256
    if ^2 %4 {
      break ^1 %3
    } else {
      break ^2
    }
    %5: f32 = load %0, %2, 256, true space=shared align=4 access=coherent|ordered
    %6: i32 = iadd %2, -4 !no_wrap
    %7: f32 = ffma %3, %5, 0x7f800000:f32 !exact
    continue ^1 %6, %7
  }
  %8: cmat<i8, subgroup, 16, 32, a> = cmat_load %0, 0, 1024, true, 32 layout=column space=shared align=16
  %9: cmat<f32, subgroup, 16, 16, accumulator> = cmat_muladd %8, undef:cmat<i8, subgroup, 32, 16, b>, undef:cmat<f32, subgroup, 16, 16, accumulator> signed_mask=a|result saturate=1
  %10: cmat<f32, subgroup, 16, 16, accumulator> = cmat_binary_op %9, %9 alu_op=fadd
  %11: f16x2 = vec 0.5:f16, 3.0:f16
  break ^0
}
)";

std::string error_of(std::string_view text) {
  try {
    validate(parse(text), "invalid");
  } catch (const CompileError& error) {
    return error.what();
  }
  return "no error";
}

TEST(IrText, PrintsWhatItParsed) {
  EXPECT_EQ(print(parse(kCanonical)), kCanonical);
  EXPECT_EQ(error_of(kCanonical), "no error");
}

TEST(IrText, ReadsWindowsFilesLikeCleanOnes) {
  std::string text = "\xef\xbb\xbf";
  for (char character : kCanonical) text += character == '\n' ? " ; note\r\n" : std::string(1, character);
  EXPECT_EQ(print(parse(text)), kCanonical);
}

TEST(IrText, NamesTheLineOfAMistake) {
  EXPECT_EQ(error_of("function ^f {\n%a: i32 = iadd %b, 1\n}"), "line 2: '%b' is not defined");
  EXPECT_EQ(error_of("function ^f {\n\n%a: i32 = plus 1, 1\n}"), "line 3: expected an op, found 'plus'");
  EXPECT_EQ(error_of(""), "line 1: expected a function, found nothing");
}

TEST(IrValidator, PointsAtTheInstruction) {
  const std::string error = error_of("function ^f {\n%a: i32 = iadd 1, 1.0\nbreak ^f\n}");
  EXPECT_NE(error.find("iadd 1, 1.0\n; ^^^ an operand has the wrong type"), std::string::npos) << error;
}

TEST(IrValidator, RefusesAValueOutsideItsRegion) {
  const std::string error = error_of(R"(function ^f {
    scope ^s {
      %a: i32 = local_invocation_index
      break ^s
    }
    %b: i32 = ineg %a
    break ^f
  })");
  EXPECT_TRUE(error.starts_with("invalid: an operand is not visible here")) << error;
}

}  // namespace
}  // namespace tessera::ir
