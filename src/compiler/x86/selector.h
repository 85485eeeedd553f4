// The state that the select_*.cpp files share.
//
// Selection is one pass in program order. It emits every form of a value that is cheap to offer and lets
// users look through their operands, and leaves it to dead-code removal and fold.h to tidy up.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/ir.h"
#include "compiler/x86/builder.h"
#include "tessera/target.h"

namespace tessera::x86 {

// A value across the lanes. Each lane has 32 bits, of which a narrower type uses the lowest. Lanes of 64 bits
// take two registers, and `high` has the later lanes.
struct Lanes {
  Value low, high;

  Value operator[](unsigned half) const { return half ? high : low; }
};

// A comparison that sets the flags, and the condition that means true.
struct Test {
  Opcode opcode;
  unsigned width;
  Operand a, b;
  Condition condition;
};

using LaneValues = std::array<uint64_t, 16>;

class Selector {
 public:
  Selector(const ir::Shader& shader, const Target& target, backend::Function& function, ConstantPool& pool);
  void run();

 private:
  // Where an IR value is. It is computed either in a general register or in vectors, and copied to the other
  // side on demand.
  struct Forms {
    Value general;
    Lanes lanes;
    Value packed;             // 8- or 16-bit lanes as they lie in memory, if that is where they came from.
    uint32_t components = 0;  // Where a vector's are in components_.
    uint32_t depth = 0;       // Of the scope that defines it.
    Scope copied_in;
    bool in_general = false;
    bool zero_extended = false;
  };

  static bool is_wide(ir::Value value) { return value->type.bits() == 64; }
  bool is_uniform(ir::Value value) const { return uniformity_.is_uniform(value); }
  bool is_zero_extended(ir::Value value) const {
    return value->is_constant() || value->op == ir::Op::lanes || forms_[value].zero_extended;
  }
  bool is_in_vectors(ir::Value value) const { return !forms_[value].in_general && forms_[value].lanes.low; }
  [[noreturn]] static void unsupported(ir::Value instr);

  // select.cpp
  void select(ir::Value instr);
  void select_alu(ir::Value instr);
  void define(ir::Value instr, Lanes value);
  void define_general(ir::Value instr, Value value);
  static bool known_lanes(ir::Value value, LaneValues& values);
  Value general(ir::Value value);
  Lanes lanes(ir::Value value);
  Value word(ir::Value value) { return lanes(value).low; }
  Value mask(ir::Value value) { return lanes(value).low; }
  Lanes constant_lanes(Scalar type, const LaneValues& values);
  Value broadcast(Value general, bool wide);
  Value read_clock();

  // select_control_flow.cpp
  void select_region(const ir::Region& region, backend::Block* preheader);
  void select_construct(ir::Value construct);
  void select_jump(ir::Value jump);
  bool is_passed_in_general(ir::Value parameter) const;
  void start_block(backend::Block* block, ir::ValueSpan parameters, uint32_t depth);
  void jump_to(backend::Block* block, ir::ValueSpan parameters, ir::ValueSpan arguments);

  // select_general.cpp
  Value select_general(ir::Value instr);
  Value general_binary(ir::Value instr, Opcode opcode, Opcode with_immediate);
  Value general_sum(ir::Value instr);
  Value general_shift(ir::Value instr, Opcode opcode, Opcode with_immediate);
  Value general_multiply_high(ir::Value instr);
  Value general_divide(ir::Value instr);
  Value general_resize(ir::Value instr);
  Value general_extended(ir::Value value, bool is_signed);
  Test general_comparison(ir::Value instr);
  Test test_of(ir::Value condition);
  backend::Instruction& emit_test(const Test& test, Consumer consumer);
  Value to_boolean(const Test& test);
  Value choose(const Test& test, Value if_true, Value if_false);

  // select_vector.cpp
  Lanes select_vector(ir::Value instr);
  Value vector_half(ir::Value instr, unsigned half);
  Lanes each_half(ir::Value instr, FunctionRef<Value(unsigned half)> make);
  Lanes vector_shift(ir::Value instr, std::array<Opcode, 2> by_constant, std::array<Opcode, 2> by_lane);
  Value multiply_add(ir::Value instr, unsigned half);
  Value reciprocal_square_root(Value value);
  Value wide_extreme(ir::Op op, Value a, Value b);
  Value highest_bit(Value value);
  Value float_extreme(ir::Value instr, unsigned half);
  Value multiply_high(Opcode multiply_even, ir::Value a, ir::Value b, ir::Value addend = nullptr);
  Value high_words(ir::Value value);
  Value multiply_wide(ir::Value instr, unsigned half);
  Value count_bits(Value value);
  Value dot_words(Value a, Value b, Value sum);
  Value dot_bytes(ir::Value instr);

  // select_masks.cpp
  Value select_mask(ir::Value instr);
  Value logic(Opcode on_masks, Opcode on_vectors, Value a, Value b);
  Value invert(Value mask);
  Value comparison(ir::Value instr);
  Value compare_floats(Value a, Value b, int predicate, bool wide);
  Value compare_integers_avx2(ir::Op op, Value a, Value b, bool wide);
  Lanes split_mask(Value mask);
  Lanes select_blend(ir::Value instr);
  Value blend(Value mask, Value if_true, Value if_false, bool wide);
  Value blend_fixed(uint32_t lanes, Value if_set, Value if_clear);
  Value keep(Value mask, Value value, bool wide);
  static bool is_vote(ir::Value value);
  Test vote_test(ir::Value vote);
  Test any_lane(Value mask);
  Test every_lane(Value mask);
  Value mask_to_bits(Value mask);
  Value bits_to_mask(Value bits);

  // select_conversions.cpp
  bool select_conversion(ir::Value instr);
  Lanes resize(ir::Value instr);
  Lanes integer_to_float(ir::Value instr);
  Lanes float_to_integer(ir::Value instr);
  void float_to_float(ir::Value instr);
  void define_packed(ir::Value instr, Value value);
  Value packed(ir::Value value);
  Value extended(ir::Value value, bool is_signed);
  Value upper_half(Value value);
  Lanes widen(Opcode opcode, Value value, bool uniform);
  Value narrow(Opcode opcode, Lanes value);
  Value pick_dwords(Lanes value, unsigned which);
  Lanes interleave(Value low, Value high);

  // select_shuffles.cpp
  Value select_read_lane(ir::Value instr);
  Value select_permute(ir::Value instr);
  Value permute_fixed(Value value, const LaneValues& from);
  Value permute_fixed(Value a, Value b, const LaneValues& from);
  void transpose(std::span<Value> rows, bool from_memory);

  // select_memory.cpp
  Memory base_of(ir::Value access);
  Memory memory_of(ir::Value access, Scalar element);
  Operand limit_of(ir::Value access);
  Value enabled_lanes(ir::Value access);
  void select_load(ir::Value instr);
  void select_store(ir::Value instr);
  void select_load_lanes(ir::Value instr);
  void load_narrow_lanes(ir::Value instr, Memory memory, Value enabled);
  void select_store_lanes(ir::Value instr);
  void store_narrow_lanes(ir::Value data, Memory memory, Value enabled);
  void select_atomic(ir::Value instr);
  void select_gather(ir::Value instr);
  void select_scatter(ir::Value instr);
  Window window_for(ir::Value access, unsigned size) const;
  void emit_by_lane(Opcode opcode, ir::Value access, ir::Type type, std::span<Value> data);

  const ir::Shader& shader_;
  Builder b_;
  bool has_vnni_, has_vbmi_;
  analysis::Uniformity uniformity_;
  std::optional<analysis::ValueRanges> ranges_;  // Few shaders need them.
  ir::ValueMap<bool> needs_general_;
  ir::ValueMap<Forms> forms_;
  std::vector<Value> components_;
  ir::Value current_ = nullptr;

  struct Targets {
    backend::Block* header = nullptr;
    backend::Block* exit = nullptr;
  };
  ir::ValueMap<Targets> targets_;
  bool is_cold_ = false;

  // The parameters of CpuEntry.
  Value arguments_, run_length_;
  std::array<Value, 3> workgroup_id_;
};

}  // namespace tessera::x86
