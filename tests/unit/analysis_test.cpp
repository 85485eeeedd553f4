// What the analyses must find. That they claim nothing false is the random tests' job.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/text.h"

namespace tessera::analysis {
namespace {

// The body sees %id, %group, %pitch (uniform) and %data (varying), and defines %out.
struct Program {
  explicit Program(const std::string& body)
      : shader(ir::parse(R"(shader "case" workgroup=256 subgroup=32
                            function ^main {
                              %id: i32 = local_invocation_index
                              %group: i32 = workgroup_id axis=0
                              %pitch: i32 = load 0:i64, 0, -1, true space=argument align=4
                              %data: i32 = load 0:i64, %id, 1024, true space=shared align=4
                            )" +
                         body + "\nstore 0:i64, 0, 4, true, %out space=shared align=4\nbreak ^main\n}")),
        out(shader.body().last->prev->arg(ir::Role::value)) {}

  ir::Shader shader;
  ir::Value out;
};

Level level_of(const std::string& body) {
  const Program program(body);
  return Uniformity(program.shader, {.lanes = 8, .shapes_decide = true}).level(program.out);
}

// The offsets, then "?" if they are only likely. A bar starts a run.
std::string shape_of(const std::string& body) {
  const Program program(body);
  const Uniformity uniformity(program.shader, {.lanes = 8});
  const LaneShape shape = uniformity.shape(program.out);
  if (shape.offsets == nullptr) return "unknown";
  std::string text = "0";
  for (uint32_t lane = 1; lane < 8; ++lane) {
    text += (shape.leader(lane) == lane ? " | " : " ") + std::to_string(shape.offset_in_run(lane));
  }
  return shape.holds ? text : text + "?";
}

std::string loop_until(const std::string& bound, const std::string& result) {
  return R"(%out: i32 = loop ^loop 0 (%i: i32) {
              %done: bool = uge %i, )" +
         bound + R"(
              if ^test %done {
                break ^loop )" +
         result + R"(
              } else {
                break ^test
              }
              %next: i32 = iadd %i, 4
              continue ^loop %next
            })";
}

TEST(Uniformity, FindsTheGroupThatAnIndexNames) {
  EXPECT_EQ(level_of("%out: i32 = ushr %id, 2"), Level::invocation);
  EXPECT_EQ(level_of("%out: i32 = ushr %id, 3"), Level::slice);
  EXPECT_EQ(level_of("%out: i32 = ushr %id, 5"), Level::subgroup);
  EXPECT_EQ(level_of("%out: i32 = imul %group, %pitch"), Level::workgroup);
  EXPECT_EQ(level_of("%out: bool = ult %id, 40"), Level::slice);
  EXPECT_EQ(level_of("%out: bool = ult %id, 41"), Level::invocation);
}

TEST(Uniformity, ACounterDiffersOnlyAfterADivergentExit) {
  EXPECT_EQ(level_of(loop_until("%pitch", "%i")), Level::workgroup);
  EXPECT_EQ(level_of(loop_until("%data", "%i")), Level::invocation);
  EXPECT_EQ(level_of(loop_until("%data", "%pitch")), Level::workgroup);
}

TEST(Uniformity, InvocationsThatHaveReturnedDoNotCount) {
  const std::string early_return =
      "%gone: bool = ult %data, 7\nif ^if %gone {\nbreak ^main\n} else {\nbreak ^if\n}\n";
  EXPECT_EQ(level_of(early_return + loop_until("%pitch", "%i")), Level::workgroup);
}

TEST(LaneShape, FollowsIndexArithmetic) {
  EXPECT_EQ(shape_of("%a: i32 = imul %id, 12\n%out: i32 = iadd %a, %pitch"), "0 12 24 36 48 60 72 84");
  EXPECT_EQ(shape_of("%out: i32 = iand %id, 3"), "0 1 2 3 0 1 2 3");
  EXPECT_EQ(shape_of("%out: i32 = ixor %id, 1"), "0 -1 2 1 4 3 6 5");
  EXPECT_EQ(shape_of("%out: i32 = iadd %id, %data"), "unknown");
}

TEST(LaneShape, SeparatesRowsAtAnUnknownPitch) {
  EXPECT_EQ(shape_of("%y: i32 = ushr %id, 2\n%x: i32 = iand %id, 3\n%row: i32 = imul %y, %pitch\n%out: i32 = "
                     "iadd %row, %x"),
            "0 1 2 3 | 0 1 2 3");
}

TEST(LaneShape, IsOnlyLikelyWhereABaseMayBeUnaligned) {
  EXPECT_EQ(shape_of("%out: i32 = ushr %id, 1"), "0 0 1 1 2 2 3 3");
  EXPECT_EQ(shape_of("%a: i32 = iadd %id, %pitch\n%out: i32 = ushr %a, 1"), "0 0 1 1 2 2 3 3?");
}

TEST(ValueRanges, BoundArithmeticAndCounters) {
  auto range_of = [](const std::string& body) {
    const Program program(body);
    const Range range = ValueRanges(program.shader)[program.out];
    return std::vector<uint64_t>{range.min, range.max};
  };
  EXPECT_EQ(range_of("%a: i32 = imul %id, 12\n%out: i32 = iadd %a, 5"), (std::vector<uint64_t>{5, 3065}));
  EXPECT_EQ(range_of("%out: i32 = iadd %id, -1"), (std::vector<uint64_t>{0, UINT32_MAX}));
  EXPECT_EQ(range_of("%out: i32 = iand %data, 60"), (std::vector<uint64_t>{0, 60}));
  EXPECT_EQ(range_of(loop_until("10", "%i")), (std::vector<uint64_t>{10, 12}));
}

}  // namespace
}  // namespace tessera::analysis
