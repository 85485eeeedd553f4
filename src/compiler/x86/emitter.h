// The state that emit.cpp and emit_memory.cpp share.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "compiler/x86/emit.h"
#include "compiler/x86/machine.h"

namespace tessera::x86 {

class Emitter {
 public:
  Emitter(const backend::Function& function, const backend::Allocation& allocation, unsigned vector_width,
          bool keep_listing);
  Code run(const ConstantPool& pool);

 private:
  using MachineInstruction = backend::Instruction;
  using Registers = std::array<Register, 4>;

  // An access that failed its guard continues out of line.
  struct Detour {
    const MachineInstruction* source;
    Instruction instruction;
    Label start, resume;
  };
  // A subroutine that copies, between memory and the bounce buffer, the elements that may be touched.
  struct PartialAccess {
    unsigned element, count;
    bool stores;
    Label label;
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
  void emit_guard(const MachineInstruction& source, const Instruction& instruction);
  void emit_limit_test(const MachineInstruction& source, const Instruction& instruction, Label failed);
  void emit_detour(const Detour& detour);
  void pass_enabled_lanes(const MachineInstruction& source, const Instruction& instruction);
  Label partial_access(unsigned element, unsigned count, bool stores);
  void emit_partial_access(const PartialAccess& access);
  unsigned store_places(const MachineInstruction& instruction);
  Address lane_address(const MachineInstruction& instruction, unsigned lane);
  void emit_words_by_lane(const MachineInstruction& instruction);
  void emit_gather(const MachineInstruction& instruction);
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
  unsigned vector_width_;
  Assembler out_;
  std::vector<Label> block_labels_;
  const backend::Block* block_ = nullptr;
  const backend::Block* next_block_ = nullptr;
  std::array<int32_t, backend::kMaxFiles> slots_start_{};
  uint32_t frame_size_ = 0;
  std::vector<Detour> detours_;
  std::vector<PartialAccess> partial_accesses_;
};

}  // namespace tessera::x86
