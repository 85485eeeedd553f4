// The state that the emit*.cpp files share.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "compiler/x86/emit.h"
#include "compiler/x86/machine.h"

namespace tessera::x86 {

class Emitter {
 public:
  Emitter(const backend::Function& function, const backend::Allocation& allocation, ConstantPool& pool,
          unsigned vector_width, bool keep_listing);
  Code run();

 private:
  using MachineInstruction = backend::Instruction;
  using Registers = std::array<Register, 4>;

  enum class Relation : uint8_t { equal, at_least };

  // An access that failed its guard continues out of line.
  struct Detour {
    const MachineInstruction* source;
    Instruction instruction;
    Label start, resume;
  };
  // A gather or scatter whose lanes are far apart, or not all within the limit.
  struct LaneDetour {
    const MachineInstruction* source;
    Label far, exact, resume;
  };
  // Makes an access element by element, for the detours. It keeps every register but kTemporary.
  struct Subroutine {
    enum Kind : uint8_t { load, store, gather, gather_bytes, scatter } kind;
    unsigned element, count;

    bool operator==(const Subroutine&) const = default;
  };

  // emit.cpp
  void emit(const MachineInstruction& instruction);
  void emit_table_entry(const MachineInstruction& instruction);
  Instruction bind_operands(const MachineInstruction& instruction,
                            std::span<const Operand* const> sources) const;
  bool emit_as_lea(const Instruction& instruction, Register source);
  void emit_consumer(const MachineInstruction& instruction);
  void emit_branch(Condition condition);
  void emit_jump(const backend::Block* target);
  void emit_copy(const Operand& to, const Operand& from);
  void emit_swap(const Operand& a, const Operand& b);
  void emit_zero(const Operand& result);
  void emit_enter();
  void emit_leave();
  Address address_of(const MachineInstruction& instruction, const Operand& operand) const;
  Address slot_address(const Operand& slot) const;

  // emit_memory.cpp
  void emit_prefetch(Address accessed);
  void emit_guard(const MachineInstruction& source, const Instruction& instruction);
  void emit_limit_test(const MachineInstruction& source, const Instruction& instruction, Label failed);
  void emit_detour(const Detour& detour);
  void compare_with_limit(Register end, const Operand& limit);
  void load_limit(const Operand* limit);
  void pass_object(Address base, const Operand* limit);
  void pass_mask(const Operand* mask);
  Label subroutine(const Subroutine& wanted);
  void load_general(Register data, unsigned size, Address from);
  void store_general(Register data, unsigned size, Address to);
  void skip_unless_touchable(Register lane, Register scratch, unsigned size, Label disabled, Label outside);
  void emit_partial_access(const Subroutine& access);

  // emit_lanes.cpp
  Address constant(std::span<const uint32_t> words);
  void put_with_splat(Instruction instruction, uint32_t word);
  static Register write_mask(const MachineInstruction& instruction);
  void emit_by_lane(const MachineInstruction& instruction);
  void emit_window_gather(const MachineInstruction& instruction, Label far);
  void emit_far_access(const MachineInstruction& instruction, Label exact);
  Address test_window(const MachineInstruction& instruction, int32_t size, Label failed);
  void require(const MachineInstruction& instruction, Register a, Relation relation, Register b,
               Label failed);
  void emit_run_scatter(const MachineInstruction& instruction, Label far);
  void permute_window_avx512(const MachineInstruction& instruction, Address window);
  void permute_window_avx2(const MachineInstruction& instruction, Address window);
  void emit_exact_access(const MachineInstruction& instruction);
  void emit_exact_scatter(const Subroutine& routine);
  void emit_words_by_lane(const MachineInstruction& instruction);
  void emit_detour(const LaneDetour& detour);
  void emit_exact_gather(const Subroutine& routine);
  unsigned store_places(const MachineInstruction& instruction);
  Address lane_address(const MachineInstruction& instruction, unsigned lane);
  void emit_lane_loads(const MachineInstruction& instruction);
  void emit_scatter(const MachineInstruction& instruction);

  void put(Opcode opcode, unsigned width, Registers registers = {}, int64_t immediate = 0) {
    out_.emit({.opcode = opcode,
               .width = static_cast<uint8_t>(width),
               .registers = registers,
               .immediate = immediate});
  }
  void put(Opcode opcode, unsigned width, Registers registers, Address address, int64_t immediate = 0) {
    out_.emit({opcode, static_cast<uint8_t>(width), registers, true, address, immediate});
  }
  static Register number(const Operand& operand) { return static_cast<Register>(operand.reg); }
  static Address in_frame(int32_t displacement) { return {kFrameRegister, displacement}; }

  const backend::Function& function_;
  ConstantPool& pool_;
  unsigned vector_width_;
  Assembler out_;
  std::vector<Label> block_labels_;
  const backend::Block* block_ = nullptr;
  const backend::Block* next_block_ = nullptr;
  std::array<int32_t, backend::kMaxFiles> slots_start_{};
  uint32_t frame_size_ = 0;
  std::vector<Detour> detours_;
  std::vector<LaneDetour> lane_detours_;
  std::vector<std::pair<Subroutine, Label>> subroutines_;
};

}  // namespace tessera::x86
