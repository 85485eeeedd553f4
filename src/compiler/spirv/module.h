// The binary form of a SPIR-V module: its instructions, where each id is defined, and its decorations.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tessera::spirv {

using Id = uint32_t;

struct Instruction {
  uint32_t opcode = spv::OpNop;
  // In words: of this instruction, and of the one after it.
  uint32_t position = 0;
  uint32_t end = 0;
  Id type = 0;
  Id result = 0;
  // What follows the type and the result.
  std::span<const uint32_t> operands;

  uint32_t size() const { return static_cast<uint32_t>(operands.size()); }
  uint32_t operator[](uint32_t index) const {
    require(index < operands.size(), "an operand is missing");
    return operands[index];
  }
  // The string that starts at this operand.
  std::string string(uint32_t index) const;

  // Throws a CompileError that names this instruction.
  [[noreturn]] void fail(std::string_view fault) const;
  void require(bool holds, const char* fault) const {
    if (!holds) fail(fault);
  }
  // Fails with, for example, "BuiltIn FragCoord is not supported".
  [[noreturn]] void unsupported(std::string_view kind, uint32_t value) const;
};

// The decorations that matter here, each with its first operand.
class Decorations {
 public:
  bool has(spv::Decoration decoration) const { return present_ != 0 && find(decoration).has_value(); }
  std::optional<uint32_t> find(spv::Decoration decoration) const;
  void add(uint32_t decoration, uint32_t operand);
  void add_all(const Decorations& group);

 private:
  uint32_t present_ = 0;
  std::array<uint32_t, 18> operands_{};
};

class Module {
 public:
  // Checks the header, the framing of every instruction, and that no id is defined twice.
  explicit Module(std::span<const uint32_t> words);

  uint32_t bound() const { return static_cast<uint32_t>(definitions_.size()); }
  Instruction first() const { return at(kHeaderWords); }
  // Past the last instruction there is an endless run of OpFunctionEnd.
  Instruction after(const Instruction& instruction) const { return at(instruction.end); }
  bool is_past_end(const Instruction& instruction) const { return instruction.position >= words_.size(); }
  Instruction at(uint32_t position) const;
  // Fails `user` if nothing defines the id, or, given an opcode, if another kind of instruction does.
  Instruction definition(Id id, const Instruction& user, uint32_t opcode = spv::OpNop) const;

  // Whether it is a line or a non-semantic instruction, which compilers put almost anywhere.
  bool is_annotation(const Instruction& instruction) const;
  std::string_view instruction_set(const Instruction& extended) const;

  const Decorations& decorations(Id id, uint32_t member = kWhole) const;
  // From OpName, or empty.
  std::string name(Id id) const;
  // Of the last member that has one.
  std::string member_name(Id structure) const;

 private:
  static constexpr uint32_t kHeaderWords = 5;
  static constexpr uint32_t kWhole = ~0u;

  void check_header() const;
  void record(const Instruction& instruction);
  Decorations& decorations_for(const Instruction& user, Id id, uint32_t member = kWhole);

  std::span<const uint32_t> words_;
  // By id: a position, or 0.
  std::vector<uint32_t> definitions_;
  std::vector<bool> decorated_;
  std::unordered_map<uint64_t, Decorations> decorations_;
  std::unordered_map<Id, uint32_t> names_, member_names_;
  std::unordered_map<Id, std::string> instruction_sets_;
  Decorations none_;
};

}  // namespace tessera::spirv
