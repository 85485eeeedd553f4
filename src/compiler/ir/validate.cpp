#include "compiler/ir/validate.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::ir {
namespace {

bool satisfies(Type type, Constraint constraint, Type generic) {
  switch (constraint) {
    case Constraint::any: return !type.is_none();
    case Constraint::integer: return is_integer(type.scalar);
    case Constraint::floating: return is_float(type.scalar);
    case Constraint::bits: return is_integer(type.scalar) || type.scalar == Scalar::boolean;
    case Constraint::matrix: return type.is_matrix();
    case Constraint::cmat: return type.is_cmat();
    case Constraint::same: return type.scalar == generic.scalar;
    default: return type.scalar == named_scalar(constraint);
  }
}

bool same_shape(Type a, Type b) { return a.with(b.scalar) == b; }

bool same_types(ValueSpan a, ValueSpan b) {
  return std::ranges::equal(a, b, [](Value x, Value y) { return x->type == y->type; });
}

// The lines around the marked one.
std::string excerpt(const std::string& text) {
  constexpr unsigned kLinesBefore = 12;
  size_t start = text.find("; ^^^");
  if (start == std::string::npos) return {};
  const size_t end = text.find('\n', start);
  for (unsigned line = 0; line < kLinesBefore && start != 0; ++line) {
    const size_t previous = text.rfind('\n', start - 1);
    start = previous == std::string::npos ? 0 : previous;
  }
  return text.substr(start, end - start);
}

class Validator {
 public:
  Validator(const Shader& shader, std::string_view context)
      : shader_(shader), context_(context), visible_(shader), open_(shader) {}

  void run() {
    for (const Instr* function : shader_.functions) instruction(function);
    current_ = shader_.entry();
    require(current_->params().empty() && current_->results().empty(),
            "the entry point has parameters or results");
  }

 private:
  void require(bool holds, const char* fault) const {
    if (!holds)
      throw CompileError(concat(context_, ": ", fault, '\n', excerpt(print(shader_, current_, fault))));
  }

  void show(const Instr* instr, bool visible) {
    visible_[instr] = visible;
    if (!instr->is(Trait::construct)) return;
    for (Value result : instr->results()) visible_[result] = visible;
  }

  void region(const Region& region) {
    require(region.last != nullptr && region.last->is(Trait::jump), "a region does not end with a jump");
    for (const Instr* instr : region) {
      current_ = instr;
      require(instr->parent == &region, "it is linked into the wrong region");
      require(instr->op > Op::function, "it cannot stand in a region");
      require(!instr->is(Trait::jump) || instr == region.last, "a jump is not last in its region");
      instruction(instr);
      show(instr, true);
    }
    for (const Instr* instr : region) show(instr, false);
  }

  void instruction(const Instr* instr) {
    current_ = instr;
    for (Value arg : instr->args()) {
      require(arg->is_constant() || arg->is_undef() || visible_[arg], "an operand is not visible here");
    }
    signature(instr);
    attributes(instr);
    if (instr->is(Trait::alu)) alu(instr);
    if (instr->is(Trait::jump)) jump(instr);
    if (instr->is(Trait::cooperative)) cooperative(instr);
    special(instr);
    if (instr->is(Trait::construct)) construct(instr);
  }

  void signature(const Instr* instr) const {
    const OpInfo& op = info(instr->op);
    const size_t declared = op.operands.size();
    require(instr->is(Trait::variadic) ? instr->arg_count() + 1 >= declared : instr->arg_count() == declared,
            "wrong number of operands");
    const Type generic = instr->source_type();
    for (size_t i = 0; i < instr->arg_count(); ++i) {
      require(satisfies(instr->arg(i)->type, op.operands[std::min(i, declared - 1)].constraint, generic),
              "an operand has the wrong type");
    }
    require(satisfies(instr->type, op.result, generic), "the result has the wrong type");
    if (op.result == Constraint::same && !instr->is(Trait::alu)) {
      require(instr->type == generic, "the result's shape differs from the operand's");
    }
    for (unsigned i = 0; i < 4 && instr->is(Trait::addressed); ++i) {
      require(instr->arg(i)->type.is_scalar(), "an address is made of scalars");
    }
  }

  void attributes(const Instr* instr) const {
    if (instr->has(Attribute::alu_op)) require(is(instr->alu_op(), Trait::alu), "alu_op is not an ALU op");
    if (instr->has(Attribute::axis)) require(instr->axis() < 3, "no such axis");
    if (instr->has(Attribute::variable))
      require(instr->variable() < shader_.variables.size(), "no such variable");
    if (instr->has(Attribute::align))
      require(std::has_single_bit(instr->align()), "align is not a power of two");
  }

  void alu(const Instr* instr) const {
    const Type type = instr->type;
    bool has_full_shape = false;
    for (Value arg : instr->args()) {
      has_full_shape |= same_shape(arg->type, type);
      const bool is_column = type.is_matrix() && arg->type.is_vector() && arg->type.rows == type.rows;
      require(same_shape(arg->type, type) || arg->type.is_scalar() || is_column,
              "the operands' shapes differ");
    }
    require(has_full_shape, "the result's shape differs from the operands'");
    require(!type.is_cmat() || instr->op == Op::select, "cooperative matrices have ops of their own");
    if (instr->op == Op::bitcast) require(type.bits() == instr->arg(0)->type.bits(), "the widths differ");
  }

  void jump(const Instr* instr) const {
    const Instr* target = instr->target();
    require(target != nullptr && open_[target], "the target does not enclose the jump");
    for (const Instr* left = instr->parent->owner; left != target; left = left->parent->owner) {
      require(left->op != Op::collective && !left->is(Trait::callback), "no jump may leave this region");
    }
    if (instr->op == Op::continue_) {
      require(target->op == Op::loop, "only a loop can be continued");
      require(same_types(instr->args(), target->params()), "the operands do not match the loop's parameters");
    } else if (target->is(Trait::callback)) {
      require(instr->arg_count() == 1 && instr->arg(0)->type == target->type.scalar,
              "a callback yields one element");
    } else {
      require(same_types(instr->args(), target->results()), "the operands do not match the target's results");
    }
  }

  void cooperative(const Instr* instr) const {
    const Type type = instr->type;
    switch (instr->op) {
      case Op::cmat_construct:
      case Op::cmat_insert:
      case Op::cmat_scalar_op: return require(instr->arg(Role::value)->type == type.scalar, "not an element");
      case Op::cmat_extract: return require(type == instr->arg(0)->type.scalar, "not an element");
      case Op::cmat_bitcast:
        require(type.bits() == instr->arg(0)->type.bits(), "the widths differ");
        [[fallthrough]];
      case Op::cmat_unary_op:
      case Op::cmat_binary_op:
      case Op::cmat_map:
        require(instr->arg_count() > 0, "wrong number of operands");
        for (Value arg : instr->args()) require(same_shape(arg->type, type), "the matrices' shapes differ");
        return;
      case Op::cmat_change_use:
      case Op::cmat_transpose: {
        Type from = instr->arg(0)->type;
        if (instr->op == Op::cmat_transpose) std::swap(from.rows, from.columns);
        from.use = type.use;
        return require(from == type, "the matrices' types differ");
      }
      case Op::cmat_muladd: {
        const Type a = instr->arg(0)->type, b = instr->arg(1)->type, c = instr->arg(2)->type;
        require(a.use == Use::a && b.use == Use::b && c.use == Use::accumulator,
                "a matrix has the wrong use");
        return require(a.columns == b.rows && a.rows == c.rows && b.columns == c.columns &&
                           same_shape(c, type) && a.scope == c.scope && b.scope == c.scope,
                       "the matrices' shapes do not multiply");
      }
      default: return;
    }
  }

  void special(const Instr* instr) const {
    switch (instr->op) {
      case Op::vec:
        require(instr->type.is_vector() && instr->type.rows == instr->arg_count(),
                "wrong number of components");
        for (Value arg : instr->args())
          require(arg->type == instr->type.scalar, "a component has the wrong type");
        return;
      case Op::extract: {
        const Type from = instr->arg(0)->type;
        require(!from.is_cmat() && instr->index() < (from.is_matrix() ? from.columns : from.rows),
                "no such component");
        return require(instr->type == Type(from.scalar, from.is_matrix() ? from.rows : 1),
                       "not the component's type");
      }
      case Op::if_: return require(instr->arg(0)->type.is_scalar(), "the condition is not a scalar");
      case Op::loop:
        return require(same_types(instr->args(), instr->params()), "the parameters do not match");
      case Op::call: {
        require(instr->index() < shader_.functions.size(), "no such function");
        const Instr* callee = shader_.functions[instr->index()];
        return require(
            same_types(instr->args(), callee->params()) && same_types(instr->results(), callee->results()),
            "the call does not match the function");
      }
      default: return;
    }
  }

  void construct(const Instr* instr) {
    const bool takes_params =
        instr->op == Op::loop || instr->op == Op::function || instr->is(Trait::callback);
    require(takes_params || instr->params().empty(), "it takes no parameters");
    for (ValueSpan values : {instr->params(), instr->results()}) {
      for (uint32_t i = 0; i < values.size(); ++i) {
        require(values[i]->target() == instr && values[i]->index() == i,
                "a parameter or result is misnumbered");
      }
    }
    open_[instr] = true;
    for (Value param : instr->params()) visible_[param] = true;
    for (const Region& inner : instr->regions()) {
      current_ = instr;
      region(inner);
    }
    for (Value param : instr->params()) visible_[param] = false;
    open_[instr] = false;
  }

  const Shader& shader_;
  std::string_view context_;
  const Instr* current_ = nullptr;
  ValueMap<bool> visible_;
  ValueMap<bool> open_;
};

}  // namespace

void validate(const Shader& shader, std::string_view context) { Validator(shader, context).run(); }

}  // namespace tessera::ir
