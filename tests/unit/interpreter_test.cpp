// The interpreter against values worked out in plain C++.
#include "compiler/interp/interpreter.h"

#include <gtest/gtest.h>

#include <numeric>
#include <string>
#include <vector>

#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/lower/cmat/shapes.h"
#include "tessera/compiler.h"

namespace tessera {
namespace {

// 64 invocations in subgroups of 32. %data is the buffer, %id the invocation, and %at its word's offset.
ir::Shader shader_around(const std::string& body) {
  ir::Shader shader = ir::parse(R"(shader "test" workgroup=64,1,1 subgroup=32
function ^main {
  %data: i64 = descriptor_read 0
  %id: i32 = local_invocation_index
  %at: i32 = imul %id, 4
)" + body + "\n  break ^main\n}\n");
  ir::validate(shader, "test");
  return shader;
}

// The buffer starts as 0, 1, 2 and so on.
std::vector<uint32_t> run(const std::string& body) {
  std::vector<uint32_t> words(512);
  std::iota(words.begin(), words.end(), 0);
  const interp::Binding binding{.memory = std::as_writable_bytes(std::span(words))};
  interp::run(shader_around(body), {.buffers = {&binding, 1}});
  return words;
}

TEST(Interpreter, InvocationsLeaveALoopOneByOneAndReconverge) {
  const std::vector<uint32_t> words = run(R"(
  %total: i32 = loop ^sum 0, 0 (%i: i32, %sum: i32) {
    %done: bool = uge %i, %id
    if ^test %done {
      break ^sum %sum
    } else {
      break ^test
    }
    %active: i32 = active_count
    %more: i32 = iadd %sum, %active
    %next: i32 = iadd %i, 1
    continue ^sum %next, %more
  }
  %scan: i32 = exclusive_scan %total alu_op=iadd
  store %data, %at, 2048, true, %scan align=4)");
  uint32_t scan = 0;
  for (uint32_t id = 0; id < 64; ++id) {
    if (id == 32) scan = 0;
    EXPECT_EQ(words[id], scan) << id;
    for (uint32_t i = 0; i < id; ++i) scan += std::min(32U, id / 32 * 32 + 31 - i);
  }
}

TEST(Interpreter, ACollectiveRegionRunsOnNativeLanesWithTheFirstInvocationsValues) {
  const std::vector<uint32_t> words = run(R"(
  collective ^once scope=subgroup {
    %lane: i32 = subgroup_invocation
    %step: i32 = imul %lane, 4
    %to: i32 = iadd %at, %step
    %lanes: i32 = active_count
    store %data, %to, 2048, true, %lanes align=4
    break ^once
  })");
  for (uint32_t i = 0; i < 64; ++i) EXPECT_EQ(words[i], i % 32 < 16 ? 16 : i) << i;
}

TEST(Interpreter, ReducesEachRowOfATransposedLoad) {
  const std::vector<uint32_t> words = run(R"(
  %m: cmat<i32, workgroup, 16, 24, accumulator> = cmat_load %data, 0, 2048, true, 64 layout=column align=4
  %sums: cmat<i32, workgroup, 16, 8, accumulator> = cmat_reduce ^add %m reduction=row (%a: i32, %b: i32) {
    %sum: i32 = iadd %a, %b
    break ^add %sum
  }
  cmat_store %data, 0, 2048, true, 32, %sums layout=row align=4)");
  for (uint32_t i = 0; i < 16 * 8; ++i) EXPECT_EQ(words[i], 24 * (i / 8) + 16 * 23 * 24 / 2) << i;
}

TEST(MatrixShapes, AnUnadvertisedShapeIsRefusedWithTheNearest) {
  ir::Shader shader = shader_around("%m: cmat<f16, workgroup, 20, 16, a> = cmat_construct 1.0:f16");
  try {
    cmat::check_shapes(shader, matrix_shapes(Isa::sm90));
    FAIL() << "accepted";
  } catch (const CompileError& error) {
    EXPECT_NE(
        std::string(error.what()).find("20, 16, a> in a workgroup of 64; nearest: multiples of 16x16x16 f16"),
        std::string::npos)
        << error.what();
  }
}

}  // namespace
}  // namespace tessera
