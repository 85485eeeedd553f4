// Orders parallel moves: first those whose destination nothing still reads, then the cycles that remain.
#include "compiler/backend/parallel_copy.h"

#include <algorithm>

#include "util/function_ref.h"

namespace tessera::backend {
namespace {

Operand at(Value value, uint16_t reg) {
  Operand operand(value);
  operand.reg = reg;
  return operand;
}

// `rotate` gets each cycle in an order in which every move reads what the next one writes.
void sequence(std::vector<Move>& moves, FunctionRef<void(const Move&)> copy,
              FunctionRef<void(std::span<const Move>)> rotate) {
  size_t size = 0;
  for (const Move& move : moves) size = std::max<size_t>({size, move.from + 1U, move.to + 1U});
  std::vector<uint32_t> readers(size);
  std::vector<Move*> writer(size);
  for (Move& move : moves) {
    ++readers[move.from];
    writer[move.to] = &move;
  }
  for (const Move& first : moves) {
    for (Move* move = writer[first.to]; move && readers[move->to] == 0; move = writer[move->from]) {
      copy(*move);
      writer[move->to] = nullptr;
      --readers[move->from];
    }
  }
  std::vector<Move> cycle;
  for (const Move& first : moves) {
    cycle.clear();
    for (Move* move = writer[first.to]; move; move = writer[move->from]) {
      cycle.push_back(*move);
      writer[move->to] = nullptr;
    }
    if (!cycle.empty()) rotate(cycle);
  }
}

void rotate_through(std::span<const Move> cycle, uint16_t spare, FunctionRef<void(const Move&)> copy) {
  const Move& last = cycle.back();
  copy({last.value, last.from, spare});
  for (const Move& move : cycle.first(cycle.size() - 1)) copy(move);
  copy({last.value, spare, last.to});
}

}  // namespace

void emit_register_moves(Function& function, std::vector<Move>& moves, uint16_t spare,
                         std::vector<Instruction*>& code) {
  auto copy = [&](const Move& move) {
    code.push_back(new_copy(function, at(move.value, move.to), at(move.value, move.from)));
  };
  sequence(moves, copy, [&](std::span<const Move> cycle) {
    if (spare != kNoRegister) return rotate_through(cycle, spare, copy);
    for (const Move& move : cycle.first(cycle.size() - 1)) {
      std::array results{at(move.value, move.to), at(cycle.back().value, move.from)};
      code.push_back(function.new_instruction(kSwap, results, {}));
    }
  });
}

void emit_slot_moves(Function& function, std::vector<Move>& moves, const SlotScratch& scratch,
                     std::vector<Instruction*>& code) {
  Operand saved;
  if (scratch.occupant) {
    saved = at(function.new_alias(scratch.occupant, moves[0].value.file()), scratch.free_slot + 1);
    code.push_back(new_copy(function, saved, at(scratch.occupant, scratch.reg)));
  }
  auto copy = [&](const Move& move) {
    Operand carrier = at(function.new_alias(move.value, scratch.file), scratch.reg);
    code.push_back(new_copy(function, carrier, at(move.value, move.from)));
    code.push_back(new_copy(function, at(move.value, move.to), carrier));
  };
  sequence(moves, copy, [&](std::span<const Move> cycle) { rotate_through(cycle, scratch.free_slot, copy); });
  if (scratch.occupant) code.push_back(new_copy(function, at(scratch.occupant, scratch.reg), saved));
}

}  // namespace tessera::backend
