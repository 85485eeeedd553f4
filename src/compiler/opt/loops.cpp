#include "compiler/opt/loops.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "util/bits.h"

namespace tessera::opt {

using namespace ir;

std::optional<Guard> as_guard(Instr* instr) {
  if (instr->op != Op::if_ || !instr->results().empty()) return std::nullopt;
  for (unsigned arm = 0; arm < 2; ++arm) {
    auto comes_back = [&](const Instr* inner) { return inner->is_break_to(instr); };
    if (comes_back(instr->region(1 - arm).first) && !any_of(instr->region(arm), comes_back))
      return Guard{instr, arm == 0};
  }
  return std::nullopt;
}

Instr* only_continue(const Instr* loop) {
  Instr* last = loop->region().last;
  auto continues = [&](const Instr* instr) { return instr->op == Op::continue_ && instr->target() == loop; };
  if (!continues(last)) return nullptr;
  return any_inside(loop, [&](const Instr* instr) { return instr != last && continues(instr); }) ? nullptr
                                                                                                 : last;
}

std::optional<uint32_t> Counter::passes(uint32_t initial) const {
  const uint64_t first = uint64_t{initial} + offset, end = bound->bits();
  if (std::max(first, end + step) > INT32_MAX) return std::nullopt;
  return first < end ? divide_up(end - first, step) : 0;
}

std::optional<Counter> as_counter(const Guard& guard) {
  const Instr *loop = guard.branch->parent->owner, *test = guard.condition();
  const bool is_signed = test->op == (guard.leaves_on ? Op::ige : Op::ilt);
  if (!is_signed && test->op != (guard.leaves_on ? Op::uge : Op::ult)) return std::nullopt;
  auto adds_constant = [](const Instr* sum) { return sum->op == Op::iadd && sum->arg(1)->is_constant(); };
  Value value = test->arg(0), param = adds_constant(value) ? value->arg(0) : value;
  if (value->type != Scalar::i32 || param->op != Op::param || param->target() != loop) return std::nullopt;
  const Instr* next = loop->region().last->arg(param->index());
  if (!adds_constant(next) || next->arg(0) != param || next->arg(1)->signed_value() <= 0 ||
      test->arg(1)->is_inside(loop)) {
    return std::nullopt;
  }
  const auto offset = static_cast<uint32_t>(value == param ? 0 : value->arg(1)->bits());
  return Counter{value, test->arg(1), is_signed, param, offset, static_cast<uint32_t>(next->arg(1)->bits())};
}

unsigned size_of(const Instr* construct) {
  unsigned size = 0;
  for_each_inside(construct, [&](const Instr* instr) {
    if (instr->op != Op::vec && instr->op != Op::extract && !instr->is(Trait::jump)) ++size;
  });
  return size;
}

}  // namespace tessera::opt
