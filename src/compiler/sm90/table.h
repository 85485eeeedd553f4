// The shape of what is generated from isa.py: each opcode's forms, operands, modifiers and unit.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "compiler/sm90/instruction.h"

namespace tessera::sm90 {

// Instructions of one unit have the same timing; latency.h has the figures.
enum class Unit : uint8_t {
  alu,
  vote,
  fma,
  wide,
  half,
  half_alu,
  half_to_f32,
  fp64,
  mma,
  clock,
  uniform,
  uniform_move,
  vote_uniform,
  to_uniform,
  control,
  group_mma,  // Asynchronous: WARPGROUP.DEPBAR waits for it.
  slow,       // From here on the time varies, so scoreboards guard results and register sources.
  memory,
};

enum Effect : uint16_t {
  kReadsGlobal = 1 << 0,
  kReadsShared = 1 << 1,
  kReadsLocal = 1 << 2,
  kWritesGlobal = 1 << 3,
  kWritesShared = 1 << 4,
  kWritesLocal = 1 << 5,
  kOrdered = 1 << 6,     // Keeps its place among others that are.
  kFence = 1 << 7,       // Nothing moves across it.
  kConvergent = 1 << 8,  // Depends on which lanes run it together.
};

// How an operand is shown.
enum class Style : uint8_t { plain, inverted, f32, f64, pair, half, address, special, target };

// Where an operand of one kind is encoded. A field of no width is a feature that the slot lacks.
struct Slot {
  unsigned size(Modifiers modifiers) const {
    return sizes[modifiers.get(size_fields[0]) << size_fields[1].width | modifiers.get(size_fields[1])];
  }
  bool accepts(const Operand& operand) const;

  Kind kind;
  Style style;
  Field low, high;
  Field negate, absolute, select;
  uint8_t shift;  // Low bits of the value that are not stored.
  bool is_signed;
  bool is_inverted;
  Field size_fields[2];
  const uint8_t* sizes;
};

struct Form {
  Word fixed;
  Word variable;  // The bits that operands, modifiers, the guard and control take.
  std::span<const Slot> slots;
};

struct Choice {
  uint8_t value;
  std::string_view text;
};

struct ModifierInfo {
  Field field;
  std::span<const Choice> choices;
};

struct OpcodeInfo {
  unsigned operand_count() const { return static_cast<unsigned>(forms[0].slots.size()); }
  bool uses_scoreboards() const { return unit >= Unit::slow; }
  // Null if there is none for these operands.
  const Form* find_form(std::span<const Operand> operands) const;

  std::string_view name;
  std::string_view syntax;  // $N is an operand and %N a modifier.
  Unit unit;
  uint8_t result_count;
  uint8_t min_stall;
  bool is_uniform;  // Runs once for the warp, under a uniform predicate.
  uint16_t effects;
  Opcode uniform_twin;  // The same operation on the uniform datapath; itself where there is none.
  std::span<const Form> forms;
  std::span<const ModifierInfo> modifiers;
};

const OpcodeInfo& info(Opcode opcode);
std::string_view name(SpecialRegister special);

}  // namespace tessera::sm90
