// Unsigned bounds and known zero bits of integers and booleans.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::analysis {

struct Range {
  uint64_t min = 0;
  uint64_t max = ~uint64_t{0};
  // The bits that may be 1.
  uint64_t bits = ~uint64_t{0};

  bool is_constant() const { return min == max; }
};

// A range holds for every invocation that computes the value. It takes in the conditions of the branches
// around the value's definition, so it may not hold for an instruction that has been moved out of them.
class ValueRanges {
 public:
  // Sees each instruction of the entry point, a construct before its regions, when its own range is known
  // and its operands' are narrowed by the conditions around it. It may change or replace the instruction.
  using Observer = FunctionRef<void(ValueRanges&, ir::Instr*)>;

  explicit ValueRanges(const ir::Shader& shader);
  ValueRanges(const ir::Shader& shader, Observer observer);

  // The whole of its type for a value that was made later.
  Range operator[](const ir::Instr* value) const;

  // Whether an iadd, imul or ishl is known to give its true unsigned result.
  bool cannot_wrap(const ir::Instr* instr) const;

  bool has_one_continue(const ir::Instr* loop) const { return continues_[loop] == 1; }

 private:
  struct Narrowing {
    ir::Value value;
    Range before;
  };

  void visit(const ir::Region& region, Observer observer);
  void visit_construct(ir::Instr* construct, Observer observer);
  void visit_jump(const ir::Instr* jump);
  void assume(ir::Value condition, bool holds, unsigned depth = 0);
  void narrow(ir::Value value, uint64_t min, uint64_t max);
  void forget_narrowings(size_t count);
  Range of_loop_param(const ir::Instr* loop, unsigned index) const;
  Range of_instruction(const ir::Instr* instr) const;
  Range of_arithmetic(const ir::Instr* instr) const;
  Range of_comparison(const ir::Instr* instr) const;

  const ir::Shader& shader_;
  ir::ValueMap<Range> ranges_;
  // For a construct: how many jumps start it again, and whether any leaves it.
  ir::ValueMap<uint32_t> continues_;
  ir::ValueMap<bool> is_left_;
  std::vector<Narrowing> narrowings_;
};

}  // namespace tessera::analysis
