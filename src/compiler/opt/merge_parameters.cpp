// Merges loop parameters that are always equal, as the columns of a matrix of row maxima are. Those that
// start equal are assumed to stay so, and are told apart until the assumption proves itself (Alpern, Wegman
// and Zadeck's optimistic value numbering).
#include <map>
#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// Real loops settle in two or three.
constexpr unsigned kMaxRounds = 8;

class Merger {
 public:
  Merger(const Instr* loop, const Values& jumps) : loop_(loop), jumps_(jumps) {}

  bool run() {
    if (!refine([&](Value param) { return Key{loop_->arg(param->index())->id}; })) return false;
    for (unsigned round = 0; round < kMaxRounds; ++round) {
      const size_t before = classes_;
      number_body();
      if (!refine([&](Value param) { return next_numbers(param); })) return false;
      if (classes_ == before) return merge();
    }
    return false;
  }

 private:
  using Key = std::vector<uint32_t>;

  Value leader(Value value) const {
    const auto found = leaders_.find(value);
    return found != leaders_.end() ? found->second : value;
  }

  Key next_numbers(Value param) const {
    Key key{leader(param)->id};
    for (const Instr* jump : jumps_) {
      if (jump->op == Op::continue_) key.push_back(leader(jump->arg(param->index()))->id);
    }
    return key;
  }

  // Returns whether any two parameters are still in one class.
  bool refine(FunctionRef<Key(Value)> key_of) {
    std::map<Key, Value> firsts;
    Values leaders;
    for (Value param : loop_->params())
      leaders.push_back(firsts.try_emplace(key_of(param), param).first->second);
    for (Value param : loop_->params()) leaders_[param] = leaders[param->index()];
    classes_ = firsts.size();
    return classes_ < leaders.size();
  }

  void number_body() {
    std::map<Key, Value> seen;
    for_each_inside(loop_, [&](Instr* instr) {
      if (!instr->is(Trait::pure) || instr->is(Trait::convergent | Trait::cooperative) ||
          info(instr->op).attributes.size() > 1)
        return;
      Key key{static_cast<uint32_t>(instr->op), static_cast<uint32_t>(instr->type.scalar),
              static_cast<uint32_t>(instr->mode), instr->slots[0]};
      for (Value arg : instr->args()) key.push_back(leader(arg)->id);
      if (instr->is(Trait::commutative) && key[4] > key[5]) std::swap(key[4], key[5]);
      leaders_[instr] = seen.try_emplace(std::move(key), instr).first->second;
    });
  }

  // The duplicates stay as parameters that nothing reads.
  bool merge() const {
    for_each_inside(loop_, [&](Instr* instr) {
      for (unsigned i = 0; i < instr->arg_count(); ++i) {
        if (instr->arg(i)->op == Op::param) instr->set_arg(i, leader(instr->arg(i)));
      }
    });
    return true;
  }

  const Instr* loop_;
  const Values& jumps_;
  std::unordered_map<Value, Value> leaders_;
  size_t classes_ = 0;
};

}  // namespace

bool merge_parameters(Shader& shader) {
  const ValueMap<Values> jumps = find_jumps(shader);
  bool changed = false;
  for_each(shader.body(), [&](const Instr* instr) {
    if (instr->op == Op::loop) changed |= Merger(instr, jumps[instr]).run();
  });
  return changed;
}

}  // namespace tessera::opt
