// Runs the stages of register allocation.
#include "compiler/backend/allocation.h"

#include <algorithm>
#include <bit>

#include "compiler/backend/control_flow.h"

namespace tessera::backend {
namespace {

// Earlier files spill into later ones, so one pass in order settles them all.
void spill_files(Function& function, Liveness& liveness, const PerFile& limits) {
  bool stale = false;
  std::vector<PerFile> demands = block_demands(function, liveness);
  for (File file = 0; file < function.isa.files.size(); ++file) {
    const RegisterFile& description = function.isa.files[file];
    if (description.is_memory()) continue;
    uint32_t available = capacity(description, limits[file]);
    auto fits = [&](const PerFile& demand) { return demand[file] <= available; };
    if (std::all_of(demands.begin(), demands.end(), fits)) continue;
    if (description.spills_to == kNoFile) throw Exhausted{file};
    spill(function, liveness, demands, file, available);
    stale = function.isa.files[description.spills_to].is_memory();
    if (stale) continue;
    liveness = Liveness(function);
    demands = block_demands(function, liveness);
  }
  if (stale) liveness = Liveness(function);
}

bool does_nothing(const Instruction* instruction) {
  if (instruction->opcode != kCopy) return false;
  const Operand& result = instruction->result();
  const Operand& source = instruction->source(0);
  return source.kind == Operand::Kind::none ||
         (source.is_register() && source.file() == result.file() && source.reg == result.reg);
}

void count(const Isa& isa, const Instruction& instruction, Allocation& allocation) {
  for (const Operand& operand : instruction.operands()) {
    if (!operand.is_value()) continue;
    uint32_t& used = allocation.used[operand.file()];
    used = std::max<uint32_t>(used, operand.reg + operand.width);
  }
  if (instruction.opcode == kSwap) ++allocation.copies;
  if (instruction.opcode != kCopy || !instruction.source(0).is_value()) return;
  File to = instruction.result().file();
  File from = instruction.source(0).file();
  allocation.copies += to == from;
  allocation.spills += isa.files[from].spills_to == to;
  allocation.reloads += isa.files[to].spills_to == from;
}

}  // namespace

Instruction* new_copy(Function& function, const Operand& result, const Operand& source) {
  return function.new_instruction(kCopy, {&result, 1}, {&source, 1});
}

bool is_rematerializable(const Instruction& instruction) {
  if (!instruction.has(kRematerializable) || instruction.result_count != 1) return false;
  const Operand& result = instruction.result();
  std::span<Operand> sources = instruction.sources();
  return result.is_value() && result.width == 1 && !result.fixed &&
         std::none_of(sources.begin(), sources.end(),
                      [](const Operand& source) { return source.is_value(); });
}

unsigned tuple_alignment(const RegisterFile& file, unsigned width) {
  return std::min<unsigned>(std::bit_ceil(width), file.max_alignment);
}

Allocation allocate_registers(Function& function, const PerFile& limits, bool check) {
  analyze_control_flow(function);
  Liveness liveness(function);
  isolate_operands(function, liveness);
  try {
    spill_files(function, liveness, limits);
    Plan plan = plan_registers(function, liveness, limits);
    assign_registers(function, liveness, limits, plan);
  } catch (const Exhausted& exhausted) {
    return {.exhausted = exhausted.file};
  }
  if (check) check_allocation(function, limits);

  Allocation allocation;
  for (Block* block : function.blocks) {
    block->parameters.clear();
    block->arguments.clear();
    std::erase_if(block->instructions, does_nothing);
    for (const Instruction* instruction : block->instructions) count(function.isa, *instruction, allocation);
  }
  return allocation;
}

}  // namespace tessera::backend
