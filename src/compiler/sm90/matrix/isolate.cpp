// A pinned register is shared with every value that flows into or out of it, and none of those can be spilled
// away from it. Where all sums do not fit at once, moves that the allocator cannot remove cut those ties.
#include "compiler/sm90/matrix/isolate.h"

#include <utility>

namespace tessera::sm90 {

void isolate_pinned_registers(backend::Function& function) {
  for (backend::Block* block : function.blocks) {
    std::vector<backend::Instruction*> instructions;
    auto move = [&](Source to, Source from) {
      instructions.push_back(function.new_instruction(machine_opcode(Opcode::mov), {&to, 1}, {&from, 1}));
      instructions.back()->flags = 0;
      instructions.back()->reads = kOrder;
    };
    for (backend::Instruction* instruction : block->instructions) {
      const bool changes_owner = instruction->result_count != 0;
      if (changes_owner && instruction->opcode == machine_opcode(Opcode::warpgroup_arrive)) {
        for (backend::Value& value : instruction->source(0).values()) {
          if (function.is_pinned(value)) continue;
          const backend::Value original = std::exchange(value, function.new_value(kGprs));
          move(value, original);
        }
      }
      instructions.push_back(instruction);
      if (changes_owner && instruction->opcode == machine_opcode(Opcode::warpgroup_depbar)) {
        for (backend::Value& value : instruction->result().values()) {
          const backend::Value original = std::exchange(value, function.new_value(kGprs));
          move(original, value);
        }
      }
    }
    block->instructions = std::move(instructions);
  }
}

}  // namespace tessera::sm90
