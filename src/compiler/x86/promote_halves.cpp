// x86 has no f16 arithmetic, only conversions. Rounding after each step would triple its cost.
#include <algorithm>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/x86/lower.h"

namespace tessera::x86 {
namespace {

using namespace ir;

bool is_half(Value value) { return value->type == Type(Scalar::f16); }

bool is_exact(const Instr* instr) { return any(instr->mode & Mode::exact); }

class Promoter {
 public:
  explicit Promoter(Shader& shader) : b_(shader), unrounded_(shader), is_promoted_(shader) {}

  bool visit(Region& region) {
    bool changed = false;
    for (Instr* instr : region) {
      b_.stand_in_for(instr);
      if (instr->op == Op::loop) promote_parameters(instr);
      if (instr->is(Trait::construct)) {
        promote_results(instr);
        for (Region& inner : instr->regions()) changed |= visit(inner);
      } else if (instr->is(Trait::jump)) {
        widen_arguments(instr,
                        instr->op == Op::break_ ? instr->target()->results() : instr->target()->params());
      } else if (Value replacement = instr->is(Trait::alu) ? promote(instr) : nullptr) {
        instr->replace_with(replacement);
        changed = true;
      }
    }
    return changed;
  }

  // Marks the parameters and results that some jump gives the result of arithmetic.
  void find_accumulators(const Region& body) {
    ValueMap<bool> is_computed(b_.shader);
    for_each(body, [&](Instr* instr) {
      if (instr->is(Trait::alu) && is_half(instr)) {
        is_computed[instr] = instr->op == Op::select
                                 ? is_computed[instr->arg(1)] || is_computed[instr->arg(2)]
                                 : is_half(instr->arg(0)) && !is_exact(instr);
      }
      if (!instr->is(Trait::jump)) return;
      for (unsigned i = 0; i < instr->arg_count(); ++i) {
        Value receiver = instr->op == Op::break_ ? instr->target()->result(i) : instr->target()->param(i);
        if (is_computed[instr->arg(i)]) is_promoted_[receiver] = is_computed[receiver] = true;
      }
    });
  }

 private:
  Value rounded(Value half) { return b_.f2f(Scalar::f32, half); }
  Value wide(Value half) { return unrounded_[half] ? unrounded_[half] : rounded(half); }

  Value narrow(Value value, bool may_skip_rounding) {
    if (value->is_constant()) return b_.f2f(Scalar::f16, value);
    Value half = b_.emit({Op::f2f}, Scalar::f16, {value});
    if (may_skip_rounding) unrounded_[half] = value;
    return half;
  }

  Value promote(Instr* instr) {
    if (instr->op == Op::bitcast) return nullptr;
    if (instr->op == Op::select) {
      if (!unrounded_[instr->arg(1)] && !unrounded_[instr->arg(2)]) return nullptr;
      return narrow(b_.select(instr->arg(0), wide(instr->arg(1)), wide(instr->arg(2))), true);
    }
    if (instr->op == Op::i2f || instr->op == Op::u2f)
      return is_half(instr) ? narrow(b_.alu(instr->op, instr->args(), Scalar::f32), false) : nullptr;
    if (!is_half(instr->arg(0)) || instr->op == Op::f2f) return nullptr;

    // A comparison or a conversion sees the value that a store would.
    bool continues_chain = is_half(instr) && !is_exact(instr);
    Values args;
    for (Value arg : instr->args())
      args.push_back(!is_half(arg) ? arg : continues_chain ? wide(arg) : rounded(arg));
    Value result = b_.alu(instr->op, args, instr->type.scalar);
    return is_half(instr) ? narrow(result, continues_chain) : result;
  }

  // Replaces the marked values with f32 ones, and returns the new list.
  Values promote_values(ValueSpan values, Cursor at, FunctionRef<Value()> add) {
    Values list(values.begin(), values.end());
    for (Value& value : list) {
      if (!is_promoted_[value]) continue;
      Value promoted = add();
      is_promoted_[promoted] = true;
      b_.cursor = at;
      std::exchange(value, promoted)->replace_with(narrow(promoted, true));
    }
    return list;
  }

  void promote_parameters(Instr* loop) {
    widen_arguments(loop, loop->params());
    auto add = [&] { return b_.shader.add_param(loop, Scalar::f32); };
    b_.shader.set_params(loop, promote_values(loop->params(), Cursor::start_of(loop->region()), add));
  }

  void promote_results(Instr* construct) {
    auto add = [&] { return b_.shader.add_result(construct, Scalar::f32); };
    b_.shader.set_results(construct, promote_values(construct->results(), Cursor::after(construct), add));
  }

  void widen_arguments(Instr* instr, ValueSpan receivers) {
    for (unsigned i = 0; i < receivers.size(); ++i)
      if (is_promoted_[receivers[i]]) instr->set_arg(i, wide(instr->arg(i)));
  }

  Builder b_;
  ValueMap<Value> unrounded_;
  ValueMap<bool> is_promoted_;
};

}  // namespace

bool promote_halves(Shader& shader) {
  // Constants and a construct's results stand in no region, so operands count too.
  auto touches_half = [](const Instr* instr) {
    return instr->type.scalar == Scalar::f16 || std::ranges::any_of(instr->args(), is_half);
  };
  if (!any_of(shader.body(), touches_half)) return false;
  Promoter promoter(shader);
  promoter.find_accumulators(shader.body());
  return promoter.visit(shader.body());
}

}  // namespace tessera::x86
