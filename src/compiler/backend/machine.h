// The machine IR that both instruction sets share: SSA over a control-flow graph.
//
// A value fills exactly one register. A tuple is not a value but an operand that lists several, which must
// lie in consecutive, aligned registers at that instruction. So there is no collect or split: any run of
// values can be read as a tuple, and the allocator copies only where it cannot place them together.
//
// Nothing passes between instructions except through operands and resources. Copies, spills and reloads may
// land between any two, so x86 keeps a comparison and the reader of its flags in one instruction.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <span>
#include <vector>

#include "compiler/backend/isa.h"
#include "util/arena.h"

namespace tessera::backend {

// A virtual register. The default one is undefined: it may stand in a tuple or as a block's argument.
class Value {
 public:
  constexpr Value() = default;
  constexpr Value(File file, uint32_t index) : bits_(index * kMaxFiles + file) {}

  constexpr File file() const { return bits_ % kMaxFiles; }
  constexpr uint32_t index() const { return bits_ / kMaxFiles; }
  constexpr explicit operator bool() const { return index() != 0; }
  constexpr bool operator==(const Value&) const = default;

 private:
  uint32_t bits_ = 0;
};

// A memory operand is several of these (base, index, displacement), in an order that the target picks.
struct Operand {
  enum class Kind : uint8_t {
    none,
    value,      // One value, or a tuple of `width`. After allocation it starts at `reg`.
    physical,   // A register that the allocator does not own: RZ, PT, rsp.
    immediate,  // `bits`
    constant,   // `bits` names a place in a constant bank or pool, as the target sees fit.
  };
  static constexpr int8_t kUntied = -1;

  Operand() : bits(0) {}
  Operand(Value single, uint16_t modifier_bits = 0)
      : kind(Kind::value), modifiers(modifier_bits), value(single) {}
  static Operand physical(File file, unsigned number, uint16_t modifier_bits = 0) {
    Operand operand(Value(file, 0), modifier_bits);
    operand.kind = Kind::physical;
    operand.reg = static_cast<uint16_t>(number);
    return operand;
  }
  static Operand immediate(int64_t number) {
    Operand operand;
    operand.kind = Kind::immediate;
    operand.bits = number;
    return operand;
  }
  static Operand constant(int64_t place, uint16_t modifier_bits = 0) {
    Operand operand = immediate(place);
    operand.kind = Kind::constant;
    operand.modifiers = modifier_bits;
    return operand;
  }
  Operand fixed_to(unsigned number) const {
    Operand operand = *this;
    operand.fixed = true;
    operand.reg = static_cast<uint16_t>(number);
    return operand;
  }

  bool is_value() const { return kind == Kind::value; }
  bool is_register() const { return is_value() || kind == Kind::physical; }
  File file() const { return (width > 1 ? tuple[0] : value).file(); }
  // Empty unless the kind is `value`.
  std::span<Value> values() { return {width > 1 ? tuple : &value, is_value() ? width : 0U}; }
  std::span<const Value> values() const { return {width > 1 ? tuple : &value, is_value() ? width : 0U}; }

  Kind kind = Kind::none;
  uint8_t width = 1;
  int8_t tied = kUntied;           // On a source: the result that overwrites it, in the same registers.
  bool fixed : 1 = false;          // Must be at `reg`. A fixed result that nothing reads is a clobber.
  bool early_clobber : 1 = false;  // On a result: shares no register with a source that is not tied to it.
  bool guard : 1 = false;          // On a source: the predicate or mask under which the instruction runs.
  uint16_t reg = 0;
  uint16_t modifiers = 0;  // The target's: negate, absolute value, scale, swizzle.
  union {
    Value value;
    Value* tuple;  // From Function::tuple. Instructions never share one.
    int64_t bits;
  };
};

struct Instruction {
  std::span<Operand> operands() const { return {first_operand, size_t{result_count} + source_count}; }
  std::span<Operand> results() const { return {first_operand, result_count}; }
  std::span<Operand> sources() const { return {first_operand + result_count, source_count}; }
  Operand& result(unsigned index = 0) const { return results()[index]; }
  Operand& source(unsigned index) const { return sources()[index]; }
  const Operand* guard() const;
  bool has(uint16_t flag) const { return (flags & flag) != 0; }

  Opcode opcode = 0;
  uint8_t result_count = 0;
  uint8_t source_count = 0;
  // These three start as the opcode's. Selection may change them, say for a form that reads memory.
  uint16_t flags = 0;
  Resources reads = 0;
  Resources writes = 0;
  uint64_t modifiers = 0;  // The target's: condition, rounding, element size.
  uint32_t control = 0;    // The target's, for what it works out after allocation.
  Operand* first_operand = nullptr;
};

// Phis are block parameters. No edge is critical: a block with several successors is their only predecessor.
struct Block {
  Instruction& terminator() const { return *instructions.back(); }

  uint32_t index = 0;  // In Function::blocks.
  // Rarely runs: copies and spills are pushed into it, and it is laid out last.
  bool cold = false;
  // Only part of the warp may be here. See RegisterFile::per_warp.
  bool divergent = false;
  std::vector<Value> parameters;
  std::vector<Instruction*> instructions;  // The last one jumps, branches or leaves the function.
  std::vector<Value> arguments;            // For the parameters of the only successor.
  std::vector<Block*> predecessors;
  std::vector<Block*> successors;  // Of a branch: where it goes when taken, then when not.

  // Filled in by analyze_control_flow.
  Block* dominator = nullptr;
  Block* loop = nullptr;        // The header of the innermost loop; a header's is itself.
  Block* outer_loop = nullptr;  // On a header.
  uint32_t loop_end = 0;        // On a header: one past the index of the loop's last block.
  uint32_t loop_depth = 0;
};

class Function {
 public:
  explicit Function(const Isa& instruction_set) : isa(instruction_set) {}

  Value new_value(File file);
  // Another name for what `value` holds, as a spill or a reload makes.
  Value new_alias(Value value, File file);
  Value origin(Value value) const { return values_[value.index()].origin; }
  uint32_t value_count() const { return static_cast<uint32_t>(values_.size()); }

  // A pinned value is never copied or spilled, because an asynchronous instruction owns its register. Pin
  // that instruction's results and the block parameters that carry them, and let the instruction that waits
  // take them as tied sources and give unpinned results. Registers that it reads late are handled alike: tie
  // them to extra pinned results, which the wait reads.
  void pin(Value value) { values_[value.index()].pinned = true; }
  bool is_pinned(Value value) const { return values_[value.index()].pinned; }

  // An operand of one or more values of one file, at least one of them defined.
  Operand tuple(std::span<const Value> values);
  Operand tuple(std::initializer_list<Value> values) { return tuple({values.begin(), values.size()}); }
  Operand new_tuple(File file, unsigned width);

  // The block joins `blocks` when a Builder starts it.
  Block* new_block() { return &block_storage_.emplace_back(); }
  // Applies the opcode's constraints to the operands. The instruction is in no block yet.
  Instruction* new_instruction(Opcode opcode, std::span<const Operand> results,
                               std::span<const Operand> sources);
  Instruction* clone(const Instruction& instruction);
  void append_source(Instruction& instruction, const Operand& source);

  const Isa& isa;
  // Each block follows its predecessors, back edges aside, and a loop's blocks are consecutive.
  std::vector<Block*> blocks;

 private:
  struct ValueInfo {
    Value origin;
    bool pinned = false;
  };

  Operand unshared(const Operand& operand);

  Arena arena_;
  std::deque<Block> block_storage_;
  std::vector<ValueInfo> values_{1};
};

// Appends blocks and instructions to a function.
class Builder {
 public:
  using Operands = std::initializer_list<Operand>;

  // Starts the entry block.
  explicit Builder(Function& target) : function(target) { start(function.new_block()); }

  void start(Block* next);
  // Null between a terminator and the next start.
  Block* block() const { return block_; }

  Instruction& emit(Opcode opcode, std::span<const Operand> results, std::span<const Operand> sources,
                    uint64_t modifiers = 0);
  Instruction& emit(Opcode opcode, Operands results, Operands sources, uint64_t modifiers = 0) {
    return emit(opcode, std::span(results), std::span(sources), modifiers);
  }
  // Emits an instruction with one new result.
  Value define(Opcode opcode, File file, Operands sources, uint64_t modifiers = 0);

  // Runs the instruction under a predicate or mask, which is appended to its sources. Where that is false,
  // result i keeps `previous[i]`, appended too and tied; a result without one is undefined there.
  void guard(Instruction& instruction, Operand predicate, Operands previous = {});

  void jump(Block* target, std::span<const Value> arguments = {});
  // Makes the instruction just emitted the terminator. With no successors it leaves the function.
  void end_block(std::initializer_list<Block*> successors);

  Function& function;

 private:
  Block* block_ = nullptr;
};

}  // namespace tessera::backend
