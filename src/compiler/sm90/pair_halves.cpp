// Joins scalar f16 operations into operations on f16x2, following words from where they are loaded.
// Two operations pair when they read the two halves of one word in the same way, and their other
// operands pair at no cost.
#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

bool can_pair(const Instr* instr) {
  switch (instr->op) {
    case Op::fadd:
    case Op::fsub:
    case Op::fmul:
    case Op::ffma:
    case Op::fneg:
    case Op::fabs:
    case Op::fmin:
    case Op::fmax: return instr->type == Scalar::f16;
    default: return false;
  }
}

// A half of a word of some value.
struct Half {
  Value whole = nullptr;
  unsigned index = 0;
};

Half half_of(const Instr* value) {
  if (value->op == Op::extract) return {value->arg(0), value->index()};
  if (value->op != Op::bitcast || value->arg(0)->op != Op::u2u) return {};
  const Value word = value->arg(0)->arg(0);
  if (word->type != Scalar::i32) return {};
  return word->op == Op::ushr && word->arg(1)->equals(16) ? Half{word->arg(0), 1} : Half{word, 0};
}

// Selection rounds two of these into one word with one instruction.
bool is_rounded(const Instr* value) { return value->op == Op::f2f && value->arg(0)->type == Scalar::f32; }

class Pairer {
 public:
  explicit Pairer(Shader& shader) : b_(shader), uses_(count_uses(shader)) {}

  bool run() {
    visit(b_.shader.body());
    return changed_;
  }

 private:
  using Key = std::tuple<Op, unsigned, uint32_t, unsigned>;

  void visit(Region& region) {
    std::multimap<Key, Instr*> waiting;
    Instr* last_rounded = nullptr;
    for (Instr* instr : region) {
      if (is_rounded(instr) && instr->type == Scalar::f16) {
        if (Instr* low = std::exchange(last_rounded, instr); low && low->parent) pair_rounded(low, instr);
        continue;
      }
      for (Region& inner : instr->regions()) visit(inner);
      if (instr->op == Op::loop) pair_parameters(instr);
      if (instr->op == Op::pack_word && instr->arg(0)->op == Op::vec) pair_backwards(instr);
      if (can_pair(instr) && !pair_with_earlier(instr, waiting)) {
        for (unsigned i = 0; i < instr->arg_count(); ++i) {
          if (const Half half = half_of(instr->arg(i)); half.whole)
            waiting.emplace(Key{instr->op, i, half.whole->id, half.index}, instr);
        }
      }
    }
  }

  bool pair_with_earlier(Instr* instr, std::multimap<Key, Instr*>& waiting) {
    // Enough for a value that a row of a register tile shares.
    constexpr unsigned kMaxCandidates = 16;
    for (unsigned i = 0; i < instr->arg_count(); ++i) {
      const Half half = half_of(instr->arg(i));
      if (half.whole == nullptr) continue;
      auto [next, end] = waiting.equal_range({instr->op, i, half.whole->id, half.index ^ 1});
      for (unsigned tried = 0; next != end && tried < kMaxCandidates; ++tried) {
        Instr* earlier = next->second;
        if (earlier->parent == nullptr) {
          next = waiting.erase(next);
        } else if (half.index % 2 != 0 ? try_pair(earlier, instr, earlier)
                                       : try_pair(instr, earlier, earlier)) {
          return true;
        } else {
          ++next;
        }
      }
    }
    return false;
  }

  static bool operands_pair(const Instr* low, const Instr* high) {
    if (low == high || (low->is_constant() && high->is_constant())) return true;
    if (low->op == Op::param && high->op == Op::param) return low->target() == high->target();
    if (is_rounded(low) && is_rounded(high)) return true;
    const Half a = half_of(low), b = half_of(high);
    return a.whole != nullptr && a.whole == b.whole && a.index % 2 == 0 && b.index == a.index + 1;
  }

  // The pair stands where the earlier one did, so what the later one reads must be able to stand there too.
  bool try_pair(Instr* low, Instr* high, Instr* earlier) {
    const Instr* later = earlier == low ? high : low;
    for (unsigned i = 0; i < low->arg_count(); ++i) {
      if (!operands_pair(low->arg(i), high->arg(i))) return false;
      const Instr* operand = later->arg(i);
      if (is_rounded(operand) && operand != earlier->arg(i) && operand->parent == earlier->parent)
        return false;
    }
    b_.stand_in_for(earlier);
    b_.mode = low->mode | high->mode;
    Values operands;
    for (unsigned i = 0; i < low->arg_count(); ++i)
      operands.push_back(b_.vec({here(low->arg(i)), here(high->arg(i))}));
    const Value both = b_.alu(low->op, operands);
    const Value halves[] = {b_.extract(both, 0), b_.extract(both, 1)};
    low->replace_with(halves[0]);
    high->replace_with(halves[1]);
    return changed_ = true;
  }

  // Neighbours in a vector of f32 are rounded into one word, from which pairing spreads.
  void pair_rounded(Instr* low, Instr* high) {
    const Instr *first = low->arg(0), *second = high->arg(0);
    if (first->op != Op::extract || second->op != Op::extract || first->arg(0) != second->arg(0)) return;
    if (first->index() % 2 != 0 || second->index() != first->index() + 1 || low->mode != high->mode) return;
    b_.stand_in_for(low);
    const Value rounded[] = {b_.f2f(Scalar::f16, low->arg(0)),
                             b_.f2f(Scalar::f16, b_.extract(first->arg(0), second->index()))};
    const Value both = b_.unpack_word(Type(Scalar::f16, 2), b_.pack_word(b_.vec({rounded[0], rounded[1]})));
    const Value halves[] = {b_.extract(both, 0), b_.extract(both, 1)};
    low->replace_with(halves[0]);
    high->replace_with(halves[1]);
    changed_ = true;
  }

  // Halves that are computed apart only to be packed are computed together, as far back as their ops agree.
  void pair_backwards(Instr* pack) {
    const Instr* halves = pack->arg(0);
    if (halves->type != Type(Scalar::f16, 2) || !are_twins(halves->arg(0), halves->arg(1), pack)) return;
    b_.stand_in_for(pack);
    pack->set_arg(0, together(halves->arg(0), halves->arg(1), pack));
    changed_ = true;
  }

  bool are_twins(const Instr* low, const Instr* high, const Instr* pack) const {
    return can_pair(low) && low->op == high->op && uses_[low] == 1 && uses_[high] == 1 &&
           low->parent == pack->parent && high->parent == pack->parent;
  }

  Value together(Value low, Value high, const Instr* pack) {
    if (!are_twins(low, high, pack)) return b_.vec({low, high});
    Values operands;
    for (unsigned i = 0; i < low->arg_count(); ++i)
      operands.push_back(together(low->arg(i), high->arg(i), pack));
    b_.mode = low->mode | high->mode;
    return b_.alu(low->op, operands);
  }

  // Takes a half out of its word again at the cursor.
  Value here(Value value) {
    const Half half = half_of(value);
    if (half.whole == nullptr) return value;
    if (value->op == Op::extract) return b_.extract(half.whole, half.index);
    return b_.bitcast(Scalar::f16, b_.u2u(Scalar::i16, b_.ushr(half.whole, 16 * half.index)));
  }

  // Two parameters whose next values are the halves of a word become that word.
  void pair_parameters(Instr* loop) {
    Instr* next = loop->region().last;
    if (next->op != Op::continue_ || next->target() != loop) return;
    std::map<std::pair<uint32_t, unsigned>, unsigned> by_half;
    for (unsigned i = 0; i < next->arg_count(); ++i) {
      if (next->arg(i)->op == Op::extract && next->arg(i)->type == Scalar::f16)
        by_half[{next->arg(i)->arg(0)->id, next->arg(i)->index()}] = i;
    }
    for (const auto& [half, low] : by_half) {
      const auto high = by_half.find({half.first, half.second + 1});
      if (half.second % 2 == 0 && high != by_half.end()) carry_together(loop, low, high->second);
    }
  }

  // The old parameters stay behind, unused, for dead-code removal.
  void carry_together(Instr* loop, unsigned low, unsigned high) {
    Shader& shader = b_.shader;
    const Value both = shader.add_param(loop, Type(Scalar::f16, 2));
    for (Instr* entrance : {loop, loop->region().last}) {
      b_.cursor = Cursor::before(entrance);
      shader.add_arg(entrance, b_.vec({entrance->arg(low), entrance->arg(high)}));
    }
    Values params(loop->params().begin(), loop->params().end());
    b_.cursor = Cursor::start_of(loop->region());
    for (const unsigned index : {low, high}) {
      const Value old = std::exchange(params[index], shader.create(*params[index], Scalar::f16, {}));
      old->replace_with(b_.extract(both, index == high));
    }
    shader.set_params(loop, params);
    changed_ = true;
  }

  Builder b_;
  const ValueMap<uint32_t> uses_;
  bool changed_ = false;
};

}  // namespace

bool pair_halves(Shader& shader) { return Pairer(shader).run(); }

}  // namespace tessera::sm90
