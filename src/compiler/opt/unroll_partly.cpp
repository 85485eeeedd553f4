// Puts before a small loop another that runs several iterations as straight code, for as long as the exit
// test, computed ahead, passes for all of them. The original loop finishes the rest.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/loops.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

constexpr unsigned kMaxCopies = 16, kMaxSize = 200, kMaxTestSize = 8;

class PartialUnroller {
 public:
  PartialUnroller(Builder& b, Cloner& cloner, Instr* loop) : b_(b), cloner_(cloner), loop_(loop) {}

  bool run(FunctionRef<unsigned(const Instr*)> wanted_copies) {
    next_ = only_continue(loop_);
    if (next_ == nullptr || loop_->unroll() == Unroll::never || !inspect_body()) return false;
    const unsigned copies =
        std::bit_floor(std::min({kMaxCopies, wanted_copies(loop_), kMaxSize / std::max(1U, size_of(loop_))}));
    if (copies < 2 || !add_to_test(guard_->condition())) return false;
    transform(copies);
    return true;
  }

 private:
  bool inspect_body() {
    for (Instr* instr : loop_->region()) {
      if (instr->is(Trait::convergent) || instr->op == Op::fence || has_access(instr, Access::ordered))
        return false;
      if (instr->is(Trait::construct)) {
        if (guard_ || !(guard_ = as_guard(instr))) return false;
        if (guard_->exit().first != guard_->jump() || !guard_->jump()->is_break_to(loop_)) return false;
      } else if (guard_ && !instr->is(Trait::pure | Trait::jump)) {
        tests_last_ = false;
      }
    }
    return guard_.has_value();
  }

  // Collects what the exit test needs in this iteration and the next, which must be arithmetic alone.
  bool add_to_test(Value value) {
    if (!value->is_inside(loop_) || std::ranges::find(test_, value) != test_.end()) return true;
    if (test_.size() == kMaxTestSize) return false;
    test_.push_back(value);
    if (value->op == Op::param) return add_to_test(next_->arg(value->index()));
    return can_speculate(value) &&
           std::ranges::all_of(value->args(), [&](Value arg) { return add_to_test(arg); });
  }

  void start_iteration(ValueSpan params) {
    for (Value param : loop_->params()) cloner_.map(param, params[param->index()]);
  }

  // One comparison with a nearer bound, or none if the trip count is a known multiple.
  Value all_counts_stay(const Counter& counter, ValueSpan params, unsigned copies) {
    const Value initial = loop_->arg(counter.param->index());
    if (tests_last_ && initial->is_constant() && counter.bound->is_constant()) {
      const std::optional<uint32_t> passes = counter.passes(static_cast<uint32_t>(initial->bits()));
      if (passes && (*passes + 1) % copies == 0) return b_.boolean(true);
    }
    const uint32_t reach = counter.step * (copies - tests_last_ - 1);
    const Value value = b_.iadd(params[counter.param->index()], counter.offset);
    if (!counter.is_signed) return b_.ult(value, b_.isub(b_.umax(counter.bound, reach), reach));
    return b_.ilt(value, b_.isub(b_.imax(counter.bound, INT32_MIN + static_cast<int32_t>(reach)), reach));
  }

  Value all_stay(ValueSpan first, unsigned copies) {
    const std::optional<Counter> counter = as_counter(*guard_);
    if (counter && counter->step < INT32_MAX / kMaxCopies) return all_counts_stay(*counter, first, copies);
    Values params(first.begin(), first.end());
    Value stay = b_.boolean(true);
    for (unsigned i = 0; i < copies - tests_last_; ++i) {
      start_iteration(params);
      for (Instr* instr : loop_->region()) {
        if (std::ranges::find(test_, instr) == test_.end()) continue;
        // That it does not wrap may have followed from an earlier test.
        const Mode mode = std::exchange(instr->mode, instr->mode & (Mode::exact | Mode::keep_specials));
        cloner_.clone(instr);
        instr->mode = mode;
      }
      const Value condition = cloner_[guard_->condition()];
      stay = b_.iand(stay, guard_->leaves_on ? b_.inot(condition) : condition);
      for (Value value : test_) {
        if (value->op == Op::param) params[value->index()] = cloner_[next_->arg(value->index())];
      }
    }
    return stay;
  }

  // A test at the end of the last copy separates nothing, so it stays as it is, and may finish the work.
  void transform(unsigned copies) {
    Shader& shader = b_.shader;
    Instr* both = b_.scope();
    shader.set_results(both, loop_->results());
    cloner_.map(loop_, both);
    b_.cursor = Cursor::end_of(both->region());

    Instr* fast = b_.loop(loop_->args(), Unroll::never);
    b_.fill(fast->region(), [&] {
      Values params(fast->params().begin(), fast->params().end());
      b_.break_if(b_.inot(all_stay(params, copies)), fast, params);
      for (unsigned copy = 1; copy <= copies; ++copy) {
        start_iteration(params);
        for (const Instr* instr : loop_->region()) {
          if (instr != next_ && (instr != guard_->branch || (tests_last_ && copy == copies)))
            cloner_.clone(instr);
        }
        for (size_t i = 0; i < params.size(); ++i) params[i] = cloner_[next_->arg(i)];
      }
      b_.continue_(fast, params);
      return Values{};
    });

    shader.set_args(loop_, fast->results());
    Values results;
    shader.set_results(loop_, {});
    for (Value result : both->results()) results.push_back(shader.add_result(loop_, result->type));
    loop_->remove();
    both->region().insert_before(nullptr, loop_);
    b_.break_(both, results);
  }

  Builder& b_;
  Cloner& cloner_;
  Instr* loop_;
  const Instr* next_ = nullptr;
  std::optional<Guard> guard_;
  bool tests_last_ = true;
  Values test_;
};

}  // namespace

bool unroll_partly(Shader& shader, FunctionRef<unsigned(const Instr* loop)> wanted_copies) {
  Values loops;
  for_each(shader.body(), [&](Instr* instr) {
    if (instr->op == Op::loop) loops.push_back(instr);
  });
  Builder b(shader);
  Cloner cloner(b);
  bool changed = false;
  for (Instr* loop : loops) {
    b.stand_in_for(loop);
    changed |= PartialUnroller(b, cloner, loop).run(wanted_copies);
  }
  return changed;
}

}  // namespace tessera::opt
