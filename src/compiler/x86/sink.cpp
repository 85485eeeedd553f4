// The general path of an access needs its lanes' addresses, which the likely path does without.
#include <utility>
#include <vector>

#include "compiler/x86/fold.h"

namespace tessera::x86 {
namespace {

using backend::Block;

bool can_move(const backend::Instruction& instruction) {
  return instruction.result_count == 1 && !instruction.reads && !instruction.writes &&
         !instruction.has(backend::kFence | backend::kSideEffect);
}

// For each value, the block that uses it, if only one does.
class Users {
 public:
  explicit Users(const backend::Function& function) : users_(function.value_count()) {}

  void add(backend::Value value, Block* block) {
    Entry& entry = users_[value.index()];
    entry.several |= entry.block && entry.block != block;
    entry.block = block;
  }
  Block* only(backend::Value value) const {
    const Entry& entry = users_[value.index()];
    return entry.several ? nullptr : entry.block;
  }

 private:
  struct Entry {
    Block* block = nullptr;
    bool several = false;
  };
  std::vector<Entry> users_;
};

}  // namespace

// Walking backwards meets all uses before the definition, and moves whole chains.
void sink_into_cold_blocks(backend::Function& function) {
  Users users(function);
  std::vector<std::vector<backend::Instruction*>> arrivals(function.blocks.size());
  for (size_t i = function.blocks.size(); i-- > 0;) {
    Block* block = function.blocks[i];
    for (backend::Value argument : block->arguments) users.add(argument, block);
    for (size_t k = block->instructions.size(); k-- > 0;) {
      backend::Instruction*& instruction = block->instructions[k];
      Block* home =
          !block->cold && can_move(*instruction) ? users.only(instruction->result().value) : nullptr;
      if (!home || !home->cold) home = block;
      for (const backend::Operand& source : instruction->sources())
        if (source.is_value()) users.add(source.value, home);
      if (home != block) arrivals[home->index].push_back(std::exchange(instruction, nullptr));
    }
    std::erase(block->instructions, nullptr);
  }
  for (Block* block : function.blocks) {
    const std::vector<backend::Instruction*>& moved = arrivals[block->index];
    block->instructions.insert(block->instructions.begin(), moved.rbegin(), moved.rend());
  }
}

}  // namespace tessera::x86
