// A memory instruction reads its registers some time after it issues. The allocator would hand a dying one
// straight to the next instruction, which would have to wait. A NOP that reads it a little later prevents
// that.
#include <algorithm>

#include "compiler/backend/liveness.h"
#include "compiler/sm90/machine.h"

namespace tessera::sm90 {
namespace {

constexpr size_t kInstructions = 12;

struct Reader {
  size_t before;
  backend::Value value;
};

bool reads_late(const backend::Instruction& instruction) {
  return instruction.opcode >= backend::kFirstTargetOpcode &&
         info(opcode_of(instruction)).unit == Unit::memory;
}

// Ascending.
std::vector<Reader> place_readers(const backend::Function& function, const backend::Block& block,
                                  backend::LiveSet& live, uint32_t limit) {
  const std::vector<backend::Instruction*>& code = block.instructions;
  std::vector<uint32_t> demands(code.size());
  std::vector<Reader> readers;
  std::vector<backend::Value> dying;
  for (size_t i = code.size(); i-- > 0;) {
    dying.clear();
    for (const Source& source : reads_late(*code[i]) ? code[i]->sources() : std::span<Source>()) {
      if (!source.is_value() || source.file() != kGprs || source.tied != Source::kUntied) continue;
      std::ranges::copy_if(source.values(), std::back_inserter(dying),
                           [&](backend::Value value) { return value && !live.contains(value); });
    }
    // The result of a load can take its address's place at no cost.
    if (code[i]->result_count != 0 && code[i]->result().width == 1 && dying.size() == 1) dying.clear();
    demands[i] = backend::step_backward(function, *code[i], live)[kGprs];
    for (const backend::Value value : dying) {
      size_t end = i;
      while (end + 1 < code.size() && end <= i + kInstructions && demands[end] < limit) ++demands[end++];
      if (end > i + 1) readers.push_back({end, value});
    }
  }
  std::ranges::stable_sort(readers, {}, &Reader::before);
  return readers;
}

}  // namespace

void linger(backend::Function& function, uint32_t limit) {
  const backend::Liveness liveness(function);
  backend::LiveSet live(function, liveness);
  for (backend::Block* block : function.blocks) {
    live.seek_exit(*block);
    const std::vector<Reader> readers = place_readers(function, *block, live, limit);
    if (readers.empty()) continue;
    std::vector<backend::Instruction*> code;
    auto reader = readers.begin();
    for (size_t i = 0; i < block->instructions.size(); ++i) {
      for (; reader != readers.end() && reader->before == i; ++reader) {
        code.push_back(function.new_instruction(machine_opcode(Opcode::nop), {}, {{reader->value}}));
      }
      code.push_back(block->instructions[i]);
    }
    block->instructions = std::move(code);
  }
}

}  // namespace tessera::sm90
