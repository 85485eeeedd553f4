#include "compiler/sm90/matrix/lookahead.h"

#include <unordered_set>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/tensor.h"
#include "compiler/opt/effects.h"

namespace tessera::sm90 {

using ir::Instr;
using ir::Op;
using ir::Orders;
using ir::Value;

namespace {

constexpr Orders kEverySpace = Orders::global | Orders::shared;

// Local memory has no name among the orders, so it counts as all of them.
Orders order_of(ir::Space space) {
  return space == ir::Space::global   ? Orders::global
         : space == ir::Space::shared ? Orders::shared
                                      : kEverySpace;
}

Orders own_reads(const Instr* instr) {
  if (opt::has_effect(instr)) return kEverySpace;
  if (!instr->is(ir::Trait::reads) || opt::has_access(instr, ir::Access::read_only)) return Orders::none;
  if (!instr->has(ir::Attribute::space)) return kEverySpace;
  return instr->space() == ir::Space::argument ? Orders::none : order_of(instr->space());
}

Orders own_changes(const Instr* instr) {
  if (!opt::has_effect(instr) || instr->op == Op::declare) return Orders::none;
  if (instr->has(ir::Attribute::orders)) return instr->orders();
  return instr->has(ir::Attribute::space) ? order_of(instr->space()) : kEverySpace;
}

Orders with_regions(const Instr* instr, Orders (*own)(const Instr*)) {
  Orders spaces = own(instr);
  ir::for_each_inside(instr, [&](const Instr* inner) { spaces = spaces | own(inner); });
  return spaces;
}

}  // namespace

Orders spaces_read(const Instr* load) { return with_regions(load, own_reads); }
Orders spaces_changed(const Instr* instr) { return with_regions(instr, own_changes); }

ProgramOrder number_instructions(const ir::Shader& shader) {
  ProgramOrder order(shader);
  uint32_t count = 0;
  ir::for_each(shader.body(), [&](const Instr* instr) {
    order[instr] = ++count;
    if (!instr->is(ir::Trait::construct)) return;
    for (const ir::ValueSpan values : {instr->params(), instr->results()}) {
      for (Value value : values) order[value] = count;
    }
  });
  return order;
}

bool jumps_out(const Instr* construct) {
  return ir::any_inside(construct, [&](const Instr* instr) {
    return instr->is(ir::Trait::jump) && instr->target() != construct &&
           !instr->target()->is_inside(construct);
  });
}

std::optional<SimpleLoop> SimpleLoop::of(Instr* loop) {
  SimpleLoop simple{loop, opt::only_continue(loop), {}};
  if (simple.back_edge == nullptr) return std::nullopt;
  for (Instr* instr : loop->region()) {
    if (!jumps_out(instr)) continue;
    const std::optional<opt::Guard> guard = opt::as_guard(instr);
    if (!guard) return std::nullopt;
    simple.guards.push_back(*guard);
  }
  return simple;
}

bool Lookahead::can_compute(Value root) const {
  // Each use copies the arithmetic, so it has to be small.
  constexpr size_t kMaxInstructions = 128;
  std::unordered_set<Value> seen;
  for (ir::Values waiting{root}; !waiting.empty();) {
    Value value = waiting.back();
    waiting.pop_back();
    if (is_known(value) || !seen.insert(value).second) continue;
    if (seen.size() > kMaxInstructions) return false;
    if (value->op == Op::param && value->target() == start_) {
      waiting.push_back(start_->region().last->arg(value->index()));
    } else if (value->parent != nullptr && opt::can_speculate(value) && !value->is(ir::Trait::cooperative)) {
      waiting.insert(waiting.end(), value->args().begin(), value->args().end());
    } else {
      return false;
    }
  }
  return true;
}

Value Lookahead::value(Value original, uint32_t iteration) {
  if (is_known(original)) return original;
  if (original->op == Op::param) {
    return iteration == 0 ? params_[original->index()]
                          : value(start_->region().last->arg(original->index()), iteration - 1);
  }
  const uint64_t key = uint64_t{iteration} << 32 | original->id;
  if (const auto found = computed_.find(key); found != computed_.end()) return found->second;
  ir::Values args;
  for (Value arg : original->args()) args.push_back(value(arg, iteration));
  return computed_[key] = original->is(ir::Trait::alu) ? b_.alu(original->op, args, original->type.scalar)
                                                       : b_.emit(*original, original->type, args);
}

Instr* Lookahead::detached(const Instr* load, uint32_t iteration) {
  ir::Values args;
  for (Value arg : load->args()) args.push_back(value(arg, iteration));
  return b_.shader.create(*load, load->type, args);
}

Value Lookahead::reaches(const SimpleLoop& loop, const Instr* from, const Instr* to, uint32_t iteration) {
  Value stays = b_.boolean(true);
  for (uint32_t i = 0; i <= iteration; ++i) {
    for (const opt::Guard& guard : loop.guards) {
      if ((i == 0 && order_[guard.branch] < order_[from]) ||
          (i == iteration && order_[guard.branch] > order_[to]))
        continue;
      Value condition = value(guard.condition(), i);
      stays = cmat::both(b_, stays, guard.leaves_on ? b_.inot(condition) : condition);
    }
  }
  return stays;
}

}  // namespace tessera::sm90
