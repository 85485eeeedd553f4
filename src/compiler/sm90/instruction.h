// One SM90 instruction with physical registers, and its conversions to and from bits and text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "compiler/sm90/opcodes.h"
#include "util/bits.h"

namespace tessera::sm90 {

// The register files come first.
enum class Kind : uint8_t { gpr, ugpr, predicate, upredicate, barrier, immediate, constant, none };

// The registers that read as zero or true, and discard what is written.
inline constexpr uint32_t kRZ = 255, kURZ = 63, kPT = 7;
inline constexpr unsigned kScoreboards = 6, kBarriers = 16, kWarpSize = 32, kInstructionBytes = 16;
// In constant bank 0.
inline constexpr uint32_t kStackPointerOffset = 0x28, kArgumentOffset = 0x210;
// The system keeps the first kilobyte of shared memory, so a kernel's own starts here.
inline constexpr uint32_t kSharedBase = 0x400;

// Which halves of a register a packed instruction reads. A scalar reader takes `high` for the upper one.
enum class Select : uint8_t { both, high, low_twice, high_twice };

struct Operand {
  static Operand of(Kind kind, uint32_t value, unsigned size = 1) {
    return {.kind = kind, .size = static_cast<uint8_t>(size), .value = value};
  }
  static Operand immediate(uint32_t value) { return of(Kind::immediate, value); }

  // Whether it names registers that hold state, unlike RZ, URZ and PT.
  bool is_allocated() const {
    return kind < Kind::barrier && value != (kind == Kind::gpr ? kRZ : kind == Kind::ugpr ? kURZ : kPT);
  }
  bool operator==(const Operand&) const = default;

  Kind kind = Kind::none;
  uint8_t size = 1;     // In consecutive registers.
  bool negate = false;  // Of a predicate, and of a source of IADD3.X: not.
  bool absolute = false;
  Select select = Select::both;
  // The first register, the immediate (the upper half of an f64), or bank << 16 | byte offset.
  uint32_t value = 0;
};

// A set of modifiers, written as `Access::b64 | Order::gpu | Flag::ftz`. Fields left out are zero.
class Modifiers {
 public:
  // They are kept as they lie in the instruction, from this bit on.
  static constexpr unsigned kFirstBit = 41;

  constexpr Modifiers() = default;
  constexpr explicit Modifiers(uint64_t raw) : bits_(raw) {}
  constexpr Modifiers(Flag flag, bool on = true) : bits_(uint64_t{on} << (unsigned(flag) - kFirstBit)) {}
  constexpr Modifiers(Field field, unsigned value) : bits_(uint64_t{value} << (field.position - kFirstBit)) {}
  template <class Enum, Field = field_of(Enum{})>
  constexpr Modifiers(Enum value) : Modifiers(field_of(value), static_cast<unsigned>(value)) {}

  constexpr bool has(Flag flag) const { return (bits_ & Modifiers(flag).bits_) != 0; }
  constexpr unsigned get(Field field) const {
    return field.width == 0 ? 0 : (bits_ >> (field.position - kFirstBit)) & low_mask(field.width);
  }
  template <class Enum>
  constexpr Enum get() const {
    return static_cast<Enum>(get(field_of(Enum{})));
  }
  constexpr uint64_t raw() const { return bits_; }
  constexpr bool operator==(const Modifiers&) const = default;

 private:
  uint64_t bits_ = 0;
};

template <class A, class B>
requires std::is_convertible_v<A, Modifiers> && std::is_convertible_v<B, Modifiers>
constexpr Modifiers operator|(A a, B b) { return Modifiers(Modifiers(a).raw() | Modifiers(b).raw()); }

// What the hardware leaves to the compiler: when the next instruction may issue.
struct Control {
  static constexpr uint8_t kNoScoreboard = 7, kMaxStall = 15;
  bool operator==(const Control&) const = default;

  uint8_t stall = 1;                         // Cycles until the next instruction.
  bool yield = true;                         // Prefer another warp next.
  uint8_t write_scoreboard = kNoScoreboard;  // Counts up at issue, and down when the results are written.
  uint8_t read_scoreboard = kNoScoreboard;   // Likewise, when the sources have been read.
  uint8_t wait = 0;                          // A bit for each scoreboard that must be zero before issue.
  uint8_t reuse = 0;                         // A bit for each source port that keeps its value.
};

struct Instruction {
  static constexpr unsigned kMaxOperands = 6;

  std::span<const Operand> results() const;
  std::span<const Operand> sources() const;
  bool is_guarded() const { return guard.value != kPT || guard.negate; }
  bool operator==(const Instruction&) const = default;

  Opcode opcode = Opcode::nop;
  Control control;
  Operand guard = Operand::of(Kind::predicate, kPT);
  Modifiers modifiers;
  std::array<Operand, kMaxOperands> operands;  // Results, then sources, as the table lists them.
};

struct Word {
  uint64_t low = 0, high = 0;
  bool operator==(const Word&) const = default;
};

// The operands must fit one of the opcode's forms.
Word encode(const Instruction& instruction);
// Empty for bits that no form in the table has. Fills in each operand's size.
std::optional<Instruction> decode(Word word);
// As nvdisasm shows it at that byte address.
std::string to_string(const Instruction& instruction, uint32_t address = 0);
// One line for each instruction, with its address and control bits.
std::string disassemble(std::span<const Word> code);

}  // namespace tessera::sm90
