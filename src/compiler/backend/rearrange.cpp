// Finds places for an instruction's tuples and fixed operands when its values do not already lie right.
#include <algorithm>

#include "compiler/backend/register_state.h"

namespace tessera::backend {
namespace {

// A source, a result, or a tied pair of them.
struct Item {
  Operand* source = nullptr;
  Operand* result = nullptr;
  uint16_t required = kNoRegister;
  uint16_t planned = kNoRegister;
  uint16_t base = kNoRegister;

  unsigned width() const { return (source ? source : result)->width; }
};

class Arranger {
 public:
  Arranger(const Function& function, Instruction& instruction, File file, const ValueSet& dying, Plan& plan,
           RegisterState& state)
      : function_(function),
        instruction_(instruction),
        file_(file),
        dying_(dying),
        plan_(plan),
        state_(state) {}

  std::vector<Move> run() {
    collect_items();
    // The spiller left room for a compact arrangement without duplicates, if for no other.
    if (!arrange(false) && !arrange(true)) throw Exhausted{file_};
    for (const Item& item : items_) {
      if (item.source) item.source->reg = item.base;
      if (item.result) item.result->reg = item.base;
    }
    for (const Move& move : moves_) state_.remove(move.value);
    for (const Move& move : moves_) state_.put(move.value, move.to);
    moves_.insert(moves_.end(), duplicates_.begin(), duplicates_.end());
    std::erase_if(moves_, [](const Move& move) { return move.from == move.to; });
    return std::move(moves_);
  }

 private:
  bool concerns(const Operand& operand) const {
    return is_placed(function_, operand) && operand.file() == file_;
  }

  void collect_items() {
    for (Operand& source : instruction_.sources()) {
      Operand* result = source.tied == Operand::kUntied ? nullptr : &instruction_.result(source.tied);
      // A lone pinned source is wherever it is, and may be in a tuple too.
      bool has_say = concerns(source) && (source.width > 1 || source.fixed || result);
      if (has_say || (source.is_value() && result && concerns(*result))) add_item(&source, result);
    }
    for (unsigned i = 0; i < instruction_.result_count; ++i) {
      Operand& result = instruction_.result(i);
      if (concerns(result) && !tied_source(instruction_, i)) add_item(nullptr, &result);
    }
    std::stable_sort(items_.begin(), items_.end(), [](const Item& a, const Item& b) {
      return std::pair(a.required != kNoRegister, a.width()) >
             std::pair(b.required != kNoRegister, b.width());
    });
  }

  void add_item(Operand* source, Operand* result) {
    Item item{source, result};
    item.planned = result ? plan_.register_for(result->values()[0]) : source->reg;
    for (const Operand* operand : {result, source}) {
      if (!operand) continue;
      if (operand->fixed) item.required = operand->reg;
      for (unsigned i = 0; i < operand->width; ++i) {
        Value value = operand->values()[i];
        if (function_.is_pinned(value)) item.required = static_cast<uint16_t>(plan_.register_for(value) - i);
      }
    }
    items_.push_back(item);
  }

  bool arrange(bool compact) {
    before_ = after_ = settled_ = {};
    moves_.clear();
    duplicates_.clear();
    size_t free = state_.free(file_).count();
    size_t results = early_results(function_, instruction_)[file_];
    spare_ = compact || free < results ? 0 : free - results;
    for (Item& item : items_) {
      item.base = item.required != kNoRegister ? item.required : choose_base(item, compact);
      if (item.base == kNoRegister || !fits(item, item.base)) return false;
      claim(item);
    }
    return displace_others();
  }

  uint16_t choose_base(const Item& item, bool compact) const {
    uint16_t best = kNoRegister;
    unsigned lowest_cost = UINT32_MAX;
    unsigned step = tuple_alignment(function_.isa.files[file_], item.width());
    for (unsigned base = 0; base + item.width() <= state_.limit(file_); base += step) {
      if (!fits(item, base)) continue;
      unsigned candidate_cost = compact ? 0 : cost(item, base);
      if (candidate_cost >= lowest_cost) continue;
      lowest_cost = candidate_cost;
      best = static_cast<uint16_t>(base);
    }
    return best;
  }

  static bool takes_before(const Item& item) { return item.source || item.result->early_clobber; }
  bool takes_after(const Item& item, unsigned i) const {
    return item.result || !dying_.contains(item.source->values()[i]);
  }

  bool fits(const Item& item, unsigned base) const {
    for (unsigned i = 0, reg = base; i < item.width(); ++i, ++reg) {
      if (reg >= kMaxRegisters || (!state_.usable(file_)[reg] && item.required == kNoRegister)) return false;
      if ((takes_before(item) && before_[reg]) || (takes_after(item, i) && after_[reg])) return false;
      if (function_.is_pinned(state_.holder(file_, reg)) && displaces(item, i, reg)) return false;
    }
    return true;
  }

  bool displaces(const Item& item, unsigned i, unsigned reg) const {
    Value holder = state_.holder(file_, reg);
    if (!holder || (item.source && item.source->values()[i] == holder)) return false;
    return takes_before(item) || !dying_.contains(holder);
  }

  // A displaced value probably has to come back, and one away from its plan may displace others later.
  unsigned cost(const Item& item, unsigned base) const {
    unsigned total = base == item.planned ? 0 : 1;
    for (unsigned i = 0, reg = base; i < item.width(); ++i, ++reg) {
      if (item.source && state_.register_of(item.source->values()[i]) != reg) total += 2;
      if (displaces(item, i, reg) && !settled_[reg]) total += 3;
    }
    return total;
  }

  void claim(const Item& item) {
    for (unsigned i = 0; i < item.width(); ++i) {
      auto reg = static_cast<uint16_t>(item.base + i);
      if (takes_before(item)) before_[reg] = true;
      if (item.result) after_[reg] = true;
      if (!item.source) continue;
      Value value = item.source->values()[i];
      Move move{value, state_.register_of(value), reg};
      bool survives = !dying_.contains(value);
      if (survives && move.from != reg && spare_ > 0) {
        --spare_;
        duplicates_.push_back(move);
        continue;
      }
      if (survives) after_[reg] = true;
      settled_[move.from] = true;
      moves_.push_back(move);
    }
  }

  bool displace_others() {
    RegisterSet taken = before_ | after_;
    size_t first = moves_.size();
    for (uint16_t reg = 0; reg < kMaxRegisters; ++reg) {
      Value holder = state_.holder(file_, reg);
      if (!holder || settled_[reg]) continue;
      if (before_[reg] || (after_[reg] && !dying_.contains(holder))) moves_.push_back({holder, reg});
      taken[reg] = true;
    }
    RegisterSet free = state_.usable(file_) & ~taken;
    for (Move& move : std::span(moves_).subspan(first)) {
      uint16_t planned = plan_.register_for(move.value);
      move.to = planned != kNoRegister && free[planned] ? planned : state_.highest(file_, free);
      if (move.to == kNoRegister) return false;
      free[move.to] = false;
    }
    return true;
  }

  const Function& function_;
  Instruction& instruction_;
  File file_;
  const ValueSet& dying_;
  Plan& plan_;
  RegisterState& state_;
  std::vector<Item> items_;
  RegisterSet before_;   // Claimed while the instruction reads,
  RegisterSet after_;    // and once it has written.
  RegisterSet settled_;  // Its present holder has a place.
  size_t spare_ = 0;     // Registers to spend on copying a survivor into a tuple, so that it can stay put.
  std::vector<Move> moves_;
  std::vector<Move> duplicates_;
};

}  // namespace

std::vector<Move> rearrange(const Function& function, Instruction& instruction, File file,
                            const ValueSet& dying, Plan& plan, RegisterState& state) {
  return Arranger(function, instruction, file, dying, plan, state).run();
}

}  // namespace tessera::backend
