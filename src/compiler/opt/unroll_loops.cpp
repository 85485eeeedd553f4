// Complete unrolling. The trip count is found by running the loop's constant parameters, which covers
// halving, doubling and counting alike.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/loops.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

constexpr unsigned kMaxTrips = 256;
// The unrolled size that is worth it for a loop that asks, and for one that keeps an array in memory.
constexpr unsigned kRequestedSize = 1024;
constexpr unsigned kPromotingSize = 8192;
// A larger array would only be spilled again.
constexpr uint32_t kMaxPromotedBytes = 1024;
// Stops a shader of nested loops from growing without bound.
constexpr uint32_t kMaxValues = 1 << 19;

class TripCounter {
 public:
  TripCounter(Shader& shader, const Instr* loop) : shader_(shader), loop_(loop) {
    for (Value initial : loop->args()) params_.push_back(initial->is_constant() ? initial : nullptr);
  }

  // How often the loop can continue.
  std::optional<unsigned> count() {
    const Instr* back_edge = only_continue(loop_);
    std::vector<Guard> guards;
    for (Instr* instr : loop_->region()) {
      const std::optional<Guard> guard = as_guard(instr);
      if (guard && value_of(guard->condition())) guards.push_back(*guard);
    }
    Values next(params_.size());
    for (unsigned trips = 0; back_edge != nullptr && !guards.empty() && trips <= kMaxTrips; ++trips) {
      for (const Guard& guard : guards) {
        Value condition = value_of(guard.condition());
        if (condition == nullptr) return std::nullopt;
        if (condition->equals(guard.leaves_on)) return trips;
      }
      for (unsigned i = 0; i < next.size(); ++i) next[i] = params_[i] ? value_of(back_edge->arg(i)) : nullptr;
      params_ = next;
    }
    return std::nullopt;
  }

 private:
  Value value_of(Value value) {
    unsigned budget = 32;
    return value_of(value, budget);
  }

  Value value_of(Value value, unsigned& budget) {
    if (value->is_constant()) return value;
    if (value->op == Op::param) return value->target() == loop_ ? params_[value->index()] : nullptr;
    if (!value->is(Trait::alu) || budget == 0) return nullptr;
    --budget;
    Value args[4];
    for (unsigned i = 0; i < value->arg_count(); ++i) {
      args[i] = value_of(value->arg(i), budget);
      if (args[i] == nullptr) return nullptr;
    }
    return fold(shader_, value->op, value->type, ValueSpan(args, value->arg_count()), value->mode);
  }

  Shader& shader_;
  const Instr* loop_;
  // Constants, or null for what is not known.
  Values params_;
};

class Unroller {
 public:
  Unroller(Shader& shader, const Capabilities& caps)
      : shader_(shader), caps_(caps), b_(shader), cloner_(b_), is_counted_(shader) {}

  bool visit(Region& region) {
    bool changed = false;
    for (Instr* instr : region) {
      for (Region& inner : instr->regions()) changed |= visit(inner);
      if (instr->op != Op::loop || shader_.value_count() > kMaxValues) continue;
      const std::optional<unsigned> trips = TripCounter(shader_, instr).count();
      if (!trips || (*trips > 1 && *trips * size_of(instr) > size_limit(instr))) continue;
      unroll(instr);
      changed = true;
    }
    return changed;
  }

 private:
  unsigned size_limit(const Instr* loop) {
    if (indexes_array(loop)) return kPromotingSize;
    if (loop->unroll() == Unroll::never) return 0;
    // One matrix operation is many instructions, and a loop around one costs next to nothing.
    if (any_inside(loop, [](const Instr* i) { return i->op == Op::loop || i->is(Trait::cooperative); })) {
      return loop->unroll() == Unroll::always && caps_.has_matrix_registers ? caps_.unrolled_size : 0;
    }
    return loop->unroll() == Unroll::always ? kRequestedSize : caps_.unrolled_size;
  }

  // Whether the loop's counters pick the element of an array, or of a matrix, that could live in registers.
  bool indexes_array(const Instr* loop) {
    ++stamp_;
    for (Value param : loop->params())
      is_counted_[param] = loop->arg(param->index())->is_constant() ? stamp_ : 0;
    return any_inside(loop, [&](const Instr* instr) {
      auto is_counted = [&](Value value) { return is_counted_[value] == stamp_; };
      if (instr->is(Trait::alu) && std::ranges::any_of(instr->args(), is_counted))
        is_counted_[instr] = stamp_;
      if (instr->op == Op::cmat_extract || instr->op == Op::cmat_insert) {
        return caps_.has_matrix_registers && is_counted(instr->arg(Role::index));
      }
      if ((instr->op != Op::load && instr->op != Op::store) || instr->space() != Space::local) return false;
      const Instr* limit = instr->arg(Role::limit);
      const Type type = (instr->op == Op::load ? instr : instr->arg(Role::value))->type;
      if (!is_counted(instr->arg(Role::offset))) return false;
      const uint64_t bytes = limit->is_constant() ? limit->bits() : kNoLimit;
      if (type.is_cmat())
        return bytes > uint64_t{kMaxSelectedMatrices} * type.bytes() || !may_select_matrices(loop);
      return bytes <= kMaxPromotedBytes && loop->unroll() != Unroll::never;
    });
  }

  // Choosing a tile at run time costs a copy, which is nothing beside a long body that only writes results
  // out.
  bool may_select_matrices(const Instr* loop) const {
    constexpr unsigned kLongBody = 48;
    return !caps_.has_matrix_registers && size_of(loop) > kLongBody &&
           !any_inside(loop, [](const Instr* instr) { return instr->op == Op::cmat_muladd; });
  }

  void unroll(Instr* loop) {
    b_.stand_in_for(loop);
    Instr* scope = b_.scope();
    shader_.set_results(scope, loop->results());
    cloner_.map(loop, scope);
    b_.cursor = Cursor::end_of(scope->region());
    Values params(loop->args().begin(), loop->args().end());
    while (copy_iteration(loop, params)) {
    }
    loop->remove();
  }

  // Returns whether there is another, and leaves its parameters.
  bool copy_iteration(const Instr* loop, Values& params) {
    for (Value param : loop->params()) cloner_.map(param, params[param->index()]);
    const Region& body = loop->region();
    for (Instr* instr = body.first; instr != body.last; instr = instr->next) {
      const bool is_decided = instr->op == Op::if_ && cloner_[instr->arg(0)]->is_constant();
      const std::optional<Guard> guard = is_decided ? as_guard(instr) : std::nullopt;
      if (!guard) {
        cloner_.clone(instr);
      } else if (cloner_[guard->condition()]->equals(guard->leaves_on)) {
        for (const Instr* leaving : guard->exit()) cloner_.clone(leaving);
        return false;
      }
    }
    for (unsigned i = 0; i < params.size(); ++i) params[i] = cloner_[body.last->arg(i)];
    return true;
  }

  Shader& shader_;
  const Capabilities& caps_;
  Builder b_;
  Cloner cloner_;
  ValueMap<uint32_t> is_counted_;
  uint32_t stamp_ = 0;
};

}  // namespace

bool unroll_loops(Shader& shader, const Capabilities& caps) {
  return Unroller(shader, caps).visit(shader.body());
}

}  // namespace tessera::opt
