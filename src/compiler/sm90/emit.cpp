// The order of the SM90 back end's phases, from lowered IR to an ELF module.
#include <algorithm>

#include "compiler/backend/passes.h"
#include "compiler/opt/optimize.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/elf.h"
#include "compiler/sm90/hazards.h"
#include "compiler/sm90/matrix/isolate.h"
#include "compiler/sm90/occupancy.h"
#include "compiler/sm90/passes.h"
#include "compiler/sm90/selector.h"
#include "compiler/sm90/sm90.h"
#include "util/text.h"

namespace tessera::sm90 {
namespace {

constexpr uint32_t kMaxStackBytes = 512 << 10;

// Each gives up some speed to need fewer registers.
enum class Attempt : uint8_t { plain, isolated, without_uniform_datapath };

struct Allocated {
  Program program;
  backend::Allocation allocation;
  uint32_t stack_size = 0;
};

// The registers, at least `wanted`, that leave as many workgroups resident as `wanted` do.
uint32_t register_budget(const Occupancy& occupancy, uint32_t wanted) {
  return occupancy.round_up(wanted + kReservedGprs) - kReservedGprs;
}

// General registers, with those that the other files spill to.
uint32_t demand_for_gprs(const backend::Function& function) {
  const backend::PerFile demand = backend::register_demand(function),
                         all = backend::all_registers(function.isa);
  uint32_t total = demand[kGprs];
  for (const backend::File file : {kUpredicates, kUgprs, kPredicates}) {
    // The spiller works by distance, not by count, and sends more than the excess.
    total += 2 * (demand[file] - std::min(demand[file], all[file]));
  }
  return total;
}

// The registers that let all of a block's loads from global memory be in flight at once, within reason.
uint32_t room_for_loads(const backend::Function& function) {
  constexpr uint32_t kLeast = 14, kMost = 36;
  uint32_t room = kLeast;
  for (const backend::Block* block : function.blocks) {
    uint32_t loaded = 0;
    for (const backend::Instruction* instruction : block->instructions) {
      if (instruction->opcode == machine_opcode(Opcode::ldg)) loaded += instruction->result().width;
    }
    room = std::max(room, loaded);
  }
  return std::min(room, kMost);
}

// Returns the registers that the result needs.
uint32_t schedule(backend::Function& function, const Occupancy& occupancy) {
  // Aligned tuples leave a few registers unusable.
  constexpr uint32_t kGaps = 2;
  backend::remove_dead_code(function);
  backend::PerFile limits = backend::all_registers(function.isa);
  limits[kGprs] = occupancy.most_registers() - kReservedGprs;
  backend::schedule(function, limits);
  const uint32_t demand = demand_for_gprs(function);
  const uint32_t budget = register_budget(occupancy, demand + std::max(room_for_loads(function), demand / 2));
  limits[kGprs] = budget - std::max(kGaps, budget / 12);
  backend::hide_latency(function, limits);
  const uint32_t scheduled = demand_for_gprs(function);
  return register_budget(occupancy, scheduled + std::max(kGaps, scheduled / 12));
}

backend::Allocation allocate(const Compilation& c, backend::Function& function) {
  const Occupancy occupancy(c.shader.invocations(), c.shader.shared_size);
  backend::PerFile limits = backend::all_registers(function.isa);
  c.timed("schedule", [&] { limits[kGprs] = schedule(function, occupancy); });
  for (const backend::Block* block : function.blocks) {
    if (block->divergent && std::ranges::count(block->instructions, machine_opcode(Opcode::warpgroup_arrive),
                                               &backend::Instruction::opcode) > 0) {
      limits[kUgprs] = kScratchDescriptors;
    }
  }
  if (c.options.debug.spill) {
    constexpr uint32_t kFewGprs = 24, kFewPredicates = 4;
    limits[kGprs] =
        std::min(limits[kGprs], std::max(kFewGprs, backend::register_demand(function)[kGprs] * 3 / 4));
    limits[kPredicates] = kFewPredicates;
  }
  backend::Allocation allocation;
  c.timed("allocate",
          [&] { allocation = backend::allocate_registers(function, limits, c.options.debug.validate); });
  return allocation;
}

// Uniform registers cannot be reloaded in divergent code. If too many are needed there, do without them.
Allocated select_and_allocate(const Compilation& c) {
  const analysis::Uniformity uniformity(c.shader);
  for (const Attempt attempt : {Attempt::plain, Attempt::isolated, Attempt::without_uniform_datapath}) {
    backend::Function function(machine_isa());
    Selector selector(c.shader, uniformity, function, attempt != Attempt::without_uniform_datapath);
    c.timed("select", [&] { selector.run(); });
    if (attempt != Attempt::plain) isolate_pinned_registers(function);
    const backend::Allocation allocation = allocate(c, function);
    if (allocation.exhausted != backend::kNoFile) continue;
    backend::lay_out_blocks(function);
    const uint32_t stack_size = align_up(selector.variable_bytes() + 4 * allocation.used[kSpillSlots], 16);
    if (stack_size > kMaxStackBytes) {
      throw CompileError(concat("each invocation needs ", stack_size,
                                " bytes of private memory, over the limit of ", kMaxStackBytes));
    }
    return {flatten(function, selector.variable_bytes(), stack_size), allocation, stack_size};
  }
  throw CompileError("the shader needs more registers at once than a workgroup of its size can have");
}

// Instructions are fetched ahead, so the code ends as ptxas's does: in an endless loop and two cache lines.
std::vector<Word> encode_program(Program& program) {
  constexpr size_t kLine = 8;
  program.push_back(
      {.opcode = Opcode::bra, .operands = {Operand::immediate(static_cast<uint32_t>(program.size()))}});
  std::vector<Word> code;
  for (Instruction& instruction : program) {
    if (Operand* target = target_of(instruction)) {
      target->value = (target->value - static_cast<uint32_t>(code.size()) - 1) * kInstructionBytes;
    }
    code.push_back(encode(instruction));
  }
  code.resize(align_up(code.size(), kLine) + kLine, encode({}));
  return code;
}

uint32_t barriers_used(const Program& program) {
  uint32_t count = 0;
  for (const Instruction& instruction : program) {
    if (instruction.opcode == Opcode::bar) count = std::max(count, 1U);
    if (instruction.opcode != Opcode::bar_sync && instruction.opcode != Opcode::bar_arrive) continue;
    const Operand& name = instruction.operands[0];
    count = std::max(count, name.kind == Kind::immediate ? name.value + 1 : kBarriers);
  }
  return count;
}

}  // namespace

void emit(Compilation& c, Kernel& kernel) {
  bool changed = c.run("lower-limits", lower_limits);
  changed |= c.run("refine-doubles", refine_doubles);
  changed |= c.run("combine-atomics", combine_atomics);
  changed |= c.run("predicate-branches", predicate_branches);
  changed |= c.run("rotate-loops", opt::rotate_loops);
  if (changed) opt::optimize(c);
  if (c.run("overlap-iterations", overlap_iterations)) opt::optimize(c);
  c.run("merge-continues", merge_continues);
  changed = c.run("convert-fields", convert_fields);
  if (c.run("pair-halves", pair_halves) || changed) {
    c.run("simplify", opt::simplify, c.caps);
    c.run("remove-dead-code", opt::remove_dead_code);
  }

  Allocated allocated = select_and_allocate(c);
  Program& program = allocated.program;
  c.timed("control-bits", [&] {
    balance_pipes(program);
    assign_scoreboards(program, c.options.debug.serialize);
    assign_stalls(program, c.options.debug.serialize);
  });

  const size_t instructions = program.size();
  const Module module{.code = encode_program(program),
                      .registers = allocated.allocation.used[kGprs] + kReservedGprs,
                      .stack_size = allocated.stack_size,
                      .barriers = barriers_used(program),
                      .argument_size = c.shader.argument_size,
                      .threads = c.shader.invocations()};
  if (c.options.debug.validate) verify_hazards(module.code);
  kernel.code = write_elf(module);
  kernel.launch_size = module.threads;
  kernel.workgroup_memory = c.shader.shared_size;
  kernel.statistics = {{"instructions", instructions},
                       {"registers", module.registers},
                       {"uniform registers", allocated.allocation.used[kUgprs]},
                       {"spills", allocated.allocation.spills},
                       {"reloads", allocated.allocation.reloads},
                       {"copies", allocated.allocation.copies},
                       {"private bytes", module.stack_size},
                       {"shared bytes", kernel.workgroup_memory}};
  if (c.options.keep_text) kernel.assembly = disassemble(std::span(module.code).first(instructions));
}

}  // namespace tessera::sm90
