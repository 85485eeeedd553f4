#include "compiler/lower/cmat/prepare.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/tensor.h"
#include "util/bits.h"

namespace tessera::cmat {

using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;

namespace {

// Compares the two arms of an `if`, and finds the loads that only the second one clamps.
class ArmMatcher {
 public:
  bool match(const ir::Region& first, const ir::Region& second) {
    const Instr* other = second.first;
    for (Instr* instr : first) {
      if (other == nullptr || !match(instr, other)) return false;
      other = other->next;
    }
    return other == nullptr;
  }

  std::vector<std::pair<Instr*, ir::ClampMode>> to_clamp;

 private:
  bool corresponds(const Instr* first, const Instr* second) const {
    const auto twin = twins_.find(first);
    return (twin != twins_.end() ? twin->second : first) == second;
  }

  bool match(Instr* first, const Instr* second) {
    if (first->op != second->op || first->type != second->type || first->mode != second->mode) return false;
    ir::Operation wanted = *second;
    if (first->type.is_cmat() && first->has(ir::Attribute::clamp_mode)) {
      if (first->clamp_mode() == ir::ClampMode::undefined) to_clamp.emplace_back(first, second->clamp_mode());
      if (first->clamp_mode() == ir::ClampMode::undefined || second->clamp_mode() == ir::ClampMode::undefined)
        wanted.set_clamp_mode(first->clamp_mode());
    }
    auto same = [&](const Instr* a, const Instr* b) { return corresponds(a, b); };
    if (!std::ranges::equal(first->slots, wanted.slots) ||
        !std::ranges::equal(first->args(), second->args(), same))
      return false;
    twins_[first] = second;
    if (first->is(ir::Trait::jump)) return corresponds(first->target(), second->target());
    if (!first->is(ir::Trait::construct)) return true;
    auto pair_up = [&](const Instr* a, const Instr* b) { return (twins_[a] = b)->type == a->type; };
    if (!std::ranges::equal(first->params(), second->params(), pair_up) ||
        !std::ranges::equal(first->results(), second->results(), pair_up))
      return false;
    return std::ranges::equal(first->regions(), second->regions(),
                              [&](const ir::Region& a, const ir::Region& b) { return match(a, b); });
  }

  std::unordered_map<const Instr*, const Instr*> twins_;
};

}  // namespace

bool merge_clamped_arms(ir::Shader& shader) {
  return ir::rewrite(shader, [](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::if_ || instr->arg(0)->is_constant()) return nullptr;
    ArmMatcher matcher;
    if (!matcher.match(instr->region(0), instr->region(1)) || matcher.to_clamp.empty()) return nullptr;
    for (const auto& [load, mode] : matcher.to_clamp) load->set_clamp_mode(mode);
    instr->set_arg(0, b.boolean(true));
    return instr;
  });
}

bool fold_lengths(ir::Shader& shader, const LayoutRule& layouts) {
  return ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_length) return nullptr;
    const ir::Type type = instr->arg(0)->type;
    return b.i32(layouts(type, shader.invocations(type.scope)).length());
  });
}

bool separate_saturation(ir::Shader& shader) {
  return ir::rewrite(shader, [](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_muladd || !instr->saturate()) return nullptr;
    Value zero = b.cmat_construct(instr->type, b.constant(instr->type.scalar, 0));
    Value product =
        b.cmat_muladd(instr->type, instr->arg(0), instr->arg(1), zero, instr->signed_mask(), false);
    const bool is_signed = any(instr->signed_mask() & ir::Signed::result);
    return b.cmat_binary_op(product, instr->arg(2), is_signed ? Op::iadd_sat : Op::uadd_sat);
  });
}

bool drop_unclipped_operands(ir::Shader& shader) {
  return ir::rewrite(shader, [](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_load_tensor && instr->op != Op::cmat_load_blocks) return nullptr;
    if (instr->arg(Role::matrix)->is_undef() || may_clip(instr)) return nullptr;
    instr->set_arg(Role::matrix, b.undef(instr->type));
    return instr;
  });
}

bool shrink_variables(ir::Shader& shader, const LayoutRule& layouts) {
  // By how much each variable can shrink; 0 while it has no use.
  std::vector<uint32_t> ratios(shader.variables.size());
  auto variable_of = [](const Instr* instr) {
    return instr->is(ir::Trait::addressed) && instr->arg(0)->op == Op::variable_base ? instr->arg(0)
                                                                                     : nullptr;
  };
  ir::for_each(shader.body(), [&](const Instr* instr) {
    uint32_t ratio = 1;
    if (instr->op == Op::load || instr->op == Op::store) {
      const ir::Type type = (instr->op == Op::load ? instr : instr->arg(Role::value))->type;
      if (type.is_cmat())
        ratio = type.bytes() /
                align_up(layouts(type, shader.invocations(type.scope)).length() * type.bits() / 8, 4);
    }
    for (Value arg : instr->args()) {
      if (arg->op == Op::variable_base)
        ratios[arg->variable()] = std::gcd(ratios[arg->variable()], arg == variable_of(instr) ? ratio : 1);
    }
  });
  for (size_t i = 0; i < ratios.size(); ++i) {
    if (ratios[i] > 1) shader.variables[i].size = align_up(divide_up(shader.variables[i].size, ratios[i]), 4);
  }
  return ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    const Instr* base = variable_of(instr);
    if (base == nullptr || ratios[base->variable()] <= 1) return nullptr;
    instr->set_arg(Role::offset, b.iand(b.udiv(instr->arg(Role::offset), ratios[base->variable()]), ~3U));
    instr->set_align(4);
    return instr;
  });
}

Value split_along_depth(ir::Builder& b, const Instr* muladd, uint32_t depth) {
  ir::Type left = muladd->arg(0)->type, right = muladd->arg(1)->type;
  const uint32_t total = left.columns;
  Value sum = muladd->arg(2);
  for (uint32_t k = 0; k < total; k += depth) {
    left.columns = right.rows = std::min(depth, total - k);
    Value rows = b.cmat_part(left, muladd->arg(0), 0, k), columns = b.cmat_part(right, muladd->arg(1), k, 0);
    sum = b.cmat_muladd(muladd->type, rows, columns, sum, muladd->signed_mask(), false);
  }
  return sum;
}

}  // namespace tessera::cmat
