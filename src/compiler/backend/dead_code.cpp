// Removes instructions and block parameters that no side effect depends on.
#include <algorithm>

#include "compiler/backend/control_flow.h"
#include "compiler/backend/liveness.h"
#include "compiler/backend/passes.h"

namespace tessera::backend {
namespace {

struct Definition {
  const Instruction* instruction = nullptr;
  const Block* block = nullptr;  // Of a parameter.
  uint32_t parameter = 0;
};

bool always_stays(const Block& block, const Instruction& instruction) {
  return instruction.has(kSideEffect | kFence) || instruction.writes || &instruction == &block.terminator();
}

std::vector<bool> find_needed_values(const Function& function) {
  std::vector<Definition> definitions(function.value_count());
  std::vector<bool> needed(function.value_count());
  std::vector<Value> pending;
  auto need = [&](Value value) {
    if (!needed[value.index()]) pending.push_back(value);
    needed[value.index()] = true;
  };
  for (const Block* block : function.blocks) {
    for (uint32_t i = 0; i < block->parameters.size(); ++i) {
      definitions[block->parameters[i].index()] = {.block = block, .parameter = i};
    }
    for (const Instruction* instruction : block->instructions) {
      for_each_value(instruction->results(),
                     [&](Value value) { definitions[value.index()] = {instruction}; });
      if (always_stays(*block, *instruction)) for_each_value(instruction->sources(), need);
    }
  }
  while (!pending.empty()) {
    Definition definition = definitions[pending.back().index()];
    pending.pop_back();
    if (definition.instruction) for_each_value(definition.instruction->sources(), need);
    if (!definition.block) continue;
    for (const Block* predecessor : definition.block->predecessors) {
      need(predecessor->arguments[definition.parameter]);
    }
  }
  return needed;
}

void remove_parameters(Block& block, const std::vector<bool>& needed) {
  size_t kept = 0;
  for (size_t i = 0; i < block.parameters.size(); ++i) {
    if (!needed[block.parameters[i].index()]) continue;
    for (Block* predecessor : block.predecessors) predecessor->arguments[kept] = predecessor->arguments[i];
    block.parameters[kept++] = block.parameters[i];
  }
  block.parameters.resize(kept);
  for (Block* predecessor : block.predecessors) predecessor->arguments.resize(kept);
}

}  // namespace

void remove_dead_code(Function& function) {
  analyze_control_flow(function);
  std::vector<bool> needed = find_needed_values(function);
  for (Block* block : function.blocks) {
    remove_parameters(*block, needed);
    std::erase_if(block->instructions, [&](const Instruction* instruction) {
      bool stays = always_stays(*block, *instruction);
      for_each_value(instruction->results(), [&](Value value) { stays = stays || needed[value.index()]; });
      return !stays;
    });
  }
}

}  // namespace tessera::backend
