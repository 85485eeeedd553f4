#include "compiler/lower/tiles/plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/tiles/multiply.h"
#include "compiler/lower/tiles/row_values.h"
#include "compiler/opt/effects.h"

namespace tessera::tiles {
namespace {

using namespace ir;
using analysis::Level;

// Fusing more into one loop would only make it spill.
constexpr unsigned kMaxFusedOps = 12;
// A chain of multiplies keeps its sums in registers, and so all of its operands in the cache.
constexpr unsigned kMaxChainedElements = 2048;
constexpr size_t kMaxOpenGroups = 16;

bool are_alike(const Instr* muladd, const Instr* other) {
  return muladd->type == other->type && muladd->arg(Role::a)->type == other->arg(Role::a)->type &&
         std::ranges::equal(muladd->slots, other->slots);
}

Value matrix_of(const Instr* instr) {
  if (instr->type.is_cmat()) return const_cast<Value>(instr);
  const ValueSpan args = instr->args();
  const auto found = std::ranges::find_if(args, [](Value arg) { return arg->type.is_cmat(); });
  return found != args.end() ? *found : nullptr;
}

Scope scope_of(const Instr* instr) { return matrix_of(instr)->type.scope; }

bool needs_whole_scope(const Instr* instr) {
  return instr->is(Trait::cooperative) && instr->is(Trait::convergent);
}

bool is_element_wise(const Instr* instr) {
  switch (instr->op) {
    case Op::cmat_construct:
    case Op::cmat_unary_op:
    case Op::cmat_binary_op:
    case Op::cmat_scalar_op:
    case Op::cmat_bitcast:
    case Op::cmat_change_use: return true;
    case Op::cmat_map:
      return !any_inside(instr, [](const Instr* inner) {
        return inner->is(Trait::reads | Trait::writes) && !opt::is_timeless(inner);
      });
    default: return false;
  }
}

Value select_to_if(Builder& b, Instr* instr) {
  if (instr->op != Op::select || !instr->type.is_cmat()) return nullptr;
  return b.if_else(
      instr->arg(0), [&] { return Values{instr->arg(1)}; }, [&] { return Values{instr->arg(2)}; })[0];
}

// Sreedhar's first method: with a copy on both sides of every parameter and result, no two values that must
// share a tile are ever live together.
void isolate(Builder& b, Region& region) {
  auto redefine = [&](ValueSpan values) {
    Values fresh(values.begin(), values.end());
    for (Value& value : fresh) {
      if (!value->type.is_cmat()) continue;
      Value old = std::exchange(value, b.shader.create(*value, value->type, {}));
      old->replace_with(b.cmat_copy(value));
    }
    return fresh;
  };
  for (Instr* instr : region) {
    b.stand_in_for(instr);
    if (instr->is(Trait::jump) || instr->op == Op::loop || instr->op == Op::cmat_insert) {
      for (unsigned i = 0; i < instr->arg_count(); ++i) {
        if (instr->arg(i)->type.is_cmat()) instr->set_arg(i, b.cmat_copy(instr->arg(i)));
      }
    }
    if (!instr->is(Trait::construct) || instr->is(Trait::callback)) continue;
    b.cursor = Cursor::after(instr);
    b.shader.set_results(instr, redefine(instr->results()));
    b.cursor = Cursor::start_of(instr->region());
    b.shader.set_params(instr, redefine(instr->params()));
    for (Region& inner : instr->regions()) isolate(b, inner);
  }
}

class Planner {
 public:
  Planner(Shader& shader, ValueMap<bool>& is_fused, ValueMap<bool>& is_per_row)
      : b_(shader),
        uniformity_(shader),
        uses_(count_uses(shader)),
        is_joint_(shader),
        is_fused_(is_fused),
        is_per_row_(is_per_row),
        weights_(shader),
        chained_(shader) {}

  void run(uint32_t lanes) {
    find_joint(b_.shader.body());
    is_per_row_ = find_row_values(b_.shader, lanes, [&](const Instr* instr) {
      return (is_joint_[instr] || instr->op == Op::cmat_construct) && is_symmetric(instr);
    });
    for_each(b_.shader.body(), [&](const Instr* instr) { fuse_operands(instr); });
    gather(b_.shader.body());
  }

 private:
  // Marks the operations that all of their scope's invocations reach with the same operands. One that needs
  // them all proves that they all ran what precedes it in its region, and will run on up to the next
  // construct.
  void find_joint(const Region& region) {
    auto mark = [&](const Instr* instr, Level& proved) {
      const Level needed = analysis::level_of(scope_of(instr));
      if (needs_whole_scope(instr)) proved = std::max(proved, needed);
      is_joint_[instr] |= std::max(proved, uniformity_.convergence(instr)) >= needed &&
                          (needs_whole_scope(instr) || is_symmetric(instr));
    };
    Level proved = Level::invocation;
    for (const Instr* instr = region.last; instr != nullptr; instr = instr->prev) {
      if (is_matrix_op(instr)) mark(instr, proved);
    }
    proved = Level::invocation;
    for (const Instr* instr : region) {
      if (is_matrix_op(instr)) {
        mark(instr, proved);
        continue;
      }
      for (const Region& inner : instr->regions()) {
        find_joint(inner);
        proved = Level::invocation;
      }
    }
  }

  bool has_uniform_value(const Instr* instr) const {
    return uniformity_.level(instr->arg(Role::value)) >= analysis::level_of(scope_of(instr));
  }

  // Whether it treats every invocation's elements alike.
  bool is_symmetric(const Instr* instr) const {
    if (instr->op == Op::cmat_construct || instr->op == Op::cmat_scalar_op) return has_uniform_value(instr);
    return instr->op == Op::cmat_copy || is_element_wise(instr);
  }

  void fuse_operands(const Instr* user) {
    if (!is_matrix_op(user)) return;
    if (user->op == Op::cmat_construct) is_fused_[user] = has_uniform_value(user);
    unsigned weight = user->op == Op::cmat_map ? kMaxFusedOps / 3 : 1;
    for (Value arg : user->args()) {
      if (!arg->type.is_cmat() || !is_joint_[user] || !is_joint_[arg] || is_fused_[arg]) continue;
      // What is worked out once for a row should not be repeated for each of its elements.
      if (is_per_row_[arg] &&
          (!is_per_row_[user] || user->op == Op::cmat_reduce || arg->op == Op::cmat_muladd))
        continue;
      if (user->op == Op::cmat_muladd && arg->op == Op::cmat_muladd && !is_per_row_[user]) {
        const unsigned elements =
            user->arg(Role::a)->type.components() + user->arg(Role::b)->type.components();
        is_fused_[arg] = uses_[arg] == 1 && arg->parent == user->parent && are_alike(arg, user) &&
                         !user->saturate() && chained_[arg] + 2 * elements <= kMaxChainedElements;
        if (is_fused_[arg]) chained_[user] = chained_[arg] + elements;
        continue;
      }
      // These read an element in several places.
      const bool reads_often =
          user->op == Op::cmat_reduce || (user->op == Op::cmat_muladd && arg == user->arg(Role::c));
      const unsigned budget = reads_often ? 2 : kMaxFusedOps;
      if (uses_[arg] != 1 || arg->parent != user->parent || !is_element_wise(arg) ||
          weight + weights_[arg] > budget + 1) {
        continue;
      }
      is_fused_[arg] = true;
      weight += weights_[arg];
    }
    weights_[user] = weight;
  }

  // The scope of a collective that can run this on behalf of all its invocations.
  std::optional<Scope> joint_scope(const Instr* instr) const {
    if (is_matrix_op(instr))
      return is_joint_[instr] && !is_fused_[instr] ? std::optional(scope_of(instr)) : std::nullopt;
    if (!instr->is(Trait::construct)) return std::nullopt;
    if (!std::ranges::all_of(instr->results(), [](Value result) { return result->type.is_cmat(); }))
      return std::nullopt;
    std::optional<Scope> scope;
    for (const Region& region : instr->regions()) {
      if (!is_self_contained(region, instr, scope)) return std::nullopt;
    }
    return scope;
  }

  bool is_self_contained(const Region& region, const Instr* construct, std::optional<Scope>& scope) const {
    for (const Instr* instr : region) {
      if (is_matrix_op(instr) && !is_fused_[instr]) {
        if (!is_joint_[instr] || scope.value_or(scope_of(instr)) != scope_of(instr)) return false;
        scope = scope_of(instr);
      } else if (instr->is(Trait::jump)) {
        if (instr->target() != construct && !instr->target()->is_inside(construct)) return false;
      } else if (instr->op == Op::if_ || instr->op == Op::scope || instr->op == Op::loop) {
        for (const Region& inner : instr->regions()) {
          if (!is_self_contained(inner, construct, scope)) return false;
        }
      } else if (!is_fused_[instr] && (!is_movable(instr) || instr->is(Trait::per_invocation))) {
        return false;
      }
    }
    return true;
  }

  static bool is_movable(const Instr* instr) {
    return opt::is_timeless(instr) && !instr->is(Trait::convergent | Trait::cooperative) &&
           !is_matrix_op(instr);
  }

  void gather(Region& region) {
    Instr* collective = nullptr;
    for (Instr* instr : region) {
      if (is_fused_[instr]) continue;
      if (const std::optional<Scope> scope = joint_scope(instr)) {
        b_.stand_in_for(instr);
        if (collective == nullptr || collective->scope() != *scope) {
          b_.collective(*scope, [] {});
          collective = instr->prev;
        }
        instr->remove();
        collective->region().insert_before(collective->region().last, instr);
      } else if (collective != nullptr && is_movable(instr)) {
        instr->remove();
        region.insert_before(collective, instr);
      } else {
        collective = nullptr;
        for (Region& inner : instr->regions()) gather(inner);
      }
    }
  }

  Builder b_;
  analysis::Uniformity uniformity_;
  ValueMap<uint32_t> uses_;
  // Whether it runs in a collective.
  ValueMap<bool> is_joint_;
  ValueMap<bool>& is_fused_;
  ValueMap<bool>& is_per_row_;
  // About how many ops an element of it takes.
  ValueMap<unsigned> weights_;
  // The operands' elements of the multiplies that are fused into a multiply.
  ValueMap<unsigned> chained_;
};

}  // namespace

bool is_matrix_op(const Instr* instr) {
  return instr->is(Trait::cooperative) ||
         ((instr->op == Op::load || instr->op == Op::store) && matrix_of(instr));
}

const Instr* enclosing_collective(const Instr* instr) {
  for (const Region* region = instr->home(); region != nullptr; region = region->owner->parent) {
    if (region->owner->op == Op::collective) return region->owner;
  }
  return nullptr;
}

Values Plan::chain(Value muladd) const {
  Value addend = muladd->arg(Role::c);
  Values links = addend->op == Op::cmat_muladd && is_fused(addend) ? chain(addend) : Values{};
  links.push_back(muladd);
  return links;
}

// A small tile is too narrow to use an element of A more than once, so multiplies that share A move together.
void Plan::pair_multiplies(Region& region, const Capabilities& caps) {
  std::vector<Values> open;
  for (Instr* instr : region) {
    if (is_fused(instr)) continue;
    for (Region& inner : instr->regions()) pair_multiplies(inner, caps);
    if (instr->is(Trait::construct)) open.clear();
    for_each_source(instr, [&](Value source, const Instr*) {
      std::erase_if(open, [&](const Values& group) { return std::ranges::count(group, source) != 0; });
    });
    if (instr->op != Op::cmat_muladd || is_per_row(instr)) continue;
    const Values links = chain(instr);
    const auto group = std::ranges::find_if(open, [&](const Values& members) {
      auto shares_a = [](Value a, Value b) { return are_alike(a, b) && a->arg(Role::a) == b->arg(Role::a); };
      return members.size() < side_by_side(caps, instr->type) &&
             std::ranges::equal(chain(members[0]), links, shares_a);
    });
    if (group == open.end()) {
      if (open.size() == kMaxOpenGroups) open.erase(open.begin());
      open.push_back({instr});
      continue;
    }
    for (Instr* member : *group) {
      member->remove();
      region.insert_before(instr, member);
      joins_next_[member] = true;
    }
    group->push_back(instr);
  }
}

Plan::Plan(Shader& shader, const Capabilities& caps)
    : is_fused_(shader), is_per_row_(shader), joins_next_(shader) {
  rewrite(shader, &select_to_if);
  Builder b(shader);
  isolate(b, shader.body());
  Planner(shader, is_fused_, is_per_row_).run(caps.lanes);
  pair_multiplies(shader.body(), caps);
}

}  // namespace tessera::tiles
