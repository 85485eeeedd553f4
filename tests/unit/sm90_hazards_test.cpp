// The hazard verifier accepts code that waits, and refuses the same code with one wait missing.
#include <gtest/gtest.h>

#include <vector>

#include "compiler/sm90/hazards.h"
#include "tessera/compiler.h"

namespace tessera::sm90 {
namespace {

Operand r(uint32_t number, unsigned size = 1) { return Operand::of(Kind::gpr, number, size); }

Instruction move(uint32_t to, uint32_t from, Control control = {.stall = 15}) {
  return {.opcode = Opcode::mov, .control = control, .operands = {r(to), r(from)}};
}

Instruction load(uint32_t to, uint32_t address, Control control) {
  return {.opcode = Opcode::lds,
          .control = control,
          .modifiers = Access::b32,
          .operands = {r(to), r(address), Operand::of(Kind::ugpr, kURZ), Operand::immediate(0)}};
}

Instruction branch_back(uint32_t count) {
  return {.opcode = Opcode::bra,
          .control = {.stall = 5},
          .guard = Operand::of(Kind::predicate, 0),
          .operands = {Operand::immediate(-(count + 1) * kInstructionBytes)}};
}

bool is_safe(const std::vector<Instruction>& program) {
  std::vector<Word> code;
  for (const Instruction& instruction : program) code.push_back(encode(instruction));
  try {
    verify_hazards(code);
    return true;
  } catch (const CompileError&) {
    return false;
  }
}

TEST(Sm90Hazards, FixedLatency) {
  EXPECT_TRUE(is_safe({move(0, 1, {.stall = 4}), move(2, 0)}));
  EXPECT_FALSE(is_safe({move(0, 1, {.stall = 3}), move(2, 0)}));
}

TEST(Sm90Hazards, HalfOfAResultReplaced) {
  const Instruction wide{.opcode = Opcode::imad_wide, .operands = {r(2, 2), r(8), r(9), r(kRZ, 2)}};
  const Instruction narrow{
      .opcode = Opcode::imad, .control = {.stall = 4}, .operands = {r(2), r(8), r(9), r(kRZ)}};
  auto read = [](uint32_t source) {
    return Instruction{.opcode = Opcode::imad_hi, .operands = {r(12), r(10), r(source), r(kRZ, 2)}};
  };
  EXPECT_TRUE(is_safe({wide, narrow, read(2)}));
  EXPECT_FALSE(is_safe({wide, narrow, read(3)}));
}

TEST(Sm90Hazards, ResultAroundALoop) {
  const Instruction fetch = load(0, 1, {.stall = 2, .write_scoreboard = 3});
  EXPECT_TRUE(is_safe({move(2, 0, {.stall = 15, .wait = 1 << 3}), fetch, branch_back(2)}));
  EXPECT_FALSE(is_safe({move(2, 0, {.stall = 15, .wait = 1 << 2}), fetch, branch_back(2)}));
}

TEST(Sm90Hazards, SourceReadLate) {
  const Instruction fetch = load(0, 1, {.stall = 2, .write_scoreboard = 0, .read_scoreboard = 1});
  EXPECT_TRUE(is_safe({fetch, move(1, 2, {.wait = 1})}));
  EXPECT_TRUE(is_safe({fetch, move(1, 2, {.wait = 2})}));
  EXPECT_FALSE(is_safe({fetch, move(1, 2)}));
}

TEST(Sm90Hazards, AccumulatorsInFlight) {
  const Instruction multiply{
      .opcode = Opcode::hgmma,
      .control = {.stall = 15},
      .modifiers = Columns::n8 | Flag::group_f32_result | Commit::yes,
      .operands = {r(8, 4), Operand::of(Kind::ugpr, 4, 4), r(8, 4), Operand::of(Kind::upredicate, kPT)}};
  const Instruction arrive{.opcode = Opcode::warpgroup_arrive, .control = {.stall = 15}};
  auto wait = [](uint32_t groups_left) {
    return Instruction{.opcode = Opcode::warpgroup_depbar,
                       .control = {.stall = 15},
                       .operands = {Operand::immediate(groups_left)}};
  };
  EXPECT_TRUE(is_safe({move(9, 0), arrive, multiply, multiply, wait(0), move(0, 9)}));
  EXPECT_FALSE(is_safe({move(9, 0), arrive, multiply, multiply, wait(1), move(0, 9)}));
  EXPECT_FALSE(is_safe({arrive, move(9, 0), multiply, wait(0)}));
}

}  // namespace
}  // namespace tessera::sm90
