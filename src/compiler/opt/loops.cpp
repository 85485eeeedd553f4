#include "compiler/opt/loops.h"

#include "compiler/ir/walk.h"

namespace tessera::opt {

using namespace ir;

std::optional<Guard> as_guard(Instr* instr) {
  if (instr->op != Op::if_ || !instr->results().empty()) return std::nullopt;
  for (unsigned arm = 0; arm < 2; ++arm) {
    auto comes_back = [&](const Instr* inner) { return inner->is_break_to(instr); };
    if (comes_back(instr->region(1 - arm).first) && !any_of(instr->region(arm), comes_back)) return Guard{instr, arm == 0};
  }
  return std::nullopt;
}

Instr* only_continue(const Instr* loop) {
  Instr* last = loop->region().last;
  auto continues = [&](const Instr* instr) { return instr->op == Op::continue_ && instr->target() == loop; };
  if (!continues(last)) return nullptr;
  return any_inside(loop, [&](const Instr* instr) { return instr != last && continues(instr); }) ? nullptr : last;
}

unsigned size_of(const Instr* construct) {
  unsigned size = 0;
  for_each_inside(construct, [&](const Instr* instr) {
    if (instr->op != Op::vec && instr->op != Op::extract && !instr->is(Trait::jump)) ++size;
  });
  return size;
}

}  // namespace tessera::opt
