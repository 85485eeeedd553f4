// Chooses the rule for each subgroup op that the target lacks.
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/operations.h"
#include "compiler/lower/subgroups/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;

// The table lists them together.
bool is_subgroup_op(Op op) {
  return op == Op::subgroup_count || (op >= Op::elect && op <= Op::exclusive_scan);
}

bool is_in_collective(const Instr* instr) {
  for (const Region* region = instr->parent; region != nullptr; region = region->owner->parent) {
    if (region->owner->op == Op::collective) return true;
  }
  return false;
}

bool takes_data(const Instr* instr) {
  return info(instr->op).result == Constraint::same || instr->op == Op::vote_equal;
}

Value per_component(Builder& b, const Instr* instr) {
  Values args(instr->args().begin(), instr->args().end());
  Values results = b.components(args[0]);
  for (Value& result : results) {
    args[0] = result;
    result = b.emit(*instr, instr->type.scalar, args);
  }
  if (instr->op != Op::vote_equal) return b.vec(results);
  for (size_t i = 1; i < results.size(); ++i) results[0] = b.iand(results[0], results[i]);
  return results[0];
}

// The count is taken where the ballot was, since other invocations may be active here.
Value count_active(Builder& b, const Instr* instr) {
  if (instr->op != Op::ballot_count || instr->relation() != Relation::all) return nullptr;
  Value ballot = instr->arg(0);
  if (ballot->op != Op::ballot || !ballot->arg(0)->equals(1)) return nullptr;
  b.cursor = Cursor::before(ballot);
  return b.active_count();
}

class SubgroupLowering {
 public:
  SubgroupLowering(const Shader& shader, const Capabilities& caps)
      : shader_(shader), caps_(caps), uniformity_(shader), first_new_value_(shader.value_count()) {}

  Value lower(Builder& b, Instr* instr) {
    if (!is_subgroup_op(instr->op)) return nullptr;
    // What a rule emits is offered next, and stands where its original did.
    if (instr->id < first_new_value_) {
      const bool is_collective = is_in_collective(instr);
      size_ = is_collective ? caps_.lanes : shader_.subgroup_size;
      is_full_ = !is_collective && shader_.invocations() % size_ == 0 &&
                 uniformity_.convergence(instr) >= analysis::Level::subgroup;
    }
    const Subgroup s{b, caps_, size_, is_full_};
    if (takes_data(instr) && instr->arg(0)->type.is_vector()) return per_component(b, instr);
    if (caps_.has(instr)) return reaches_too_far(instr) ? widen(s, instr) : nullptr;
    if (Value lowered = lower_ballot(s, instr)) return lowered;
    return instr->has(Attribute::alu_op) ? lower_scan(s, instr) : lower_shuffle(s, instr);
  }

 private:
  bool reaches_too_far(const Instr* instr) const {
    return instr->op == Op::shuffle && caps_.shuffle_width != 0 && caps_.shuffle_width < size_ &&
           (instr->id < narrow_begin_ || instr->id >= narrow_end_);
  }

  Value widen(const Subgroup& s, const Instr* instr) {
    narrow_begin_ = shader_.value_count();
    Value value = widen_shuffle(s, instr->arg(0), instr->arg(1));
    narrow_end_ = shader_.value_count();
    return value;
  }

  const Shader& shader_;
  const Capabilities& caps_;
  const analysis::Uniformity uniformity_;
  const uint32_t first_new_value_;
  uint32_t size_ = 0;
  bool is_full_ = false;
  // The ids of the latest shuffles that are known to stay within the target's reach.
  uint32_t narrow_begin_ = 0;
  uint32_t narrow_end_ = 0;
};

}  // namespace

bool subgroups(Shader& shader, const Capabilities& caps) {
  auto needs_lowering = [&](const Instr* instr) {
    return is_subgroup_op(instr->op) &&
           (caps.shuffle_width != 0 || instr->source_type().is_vector() || !caps.has(instr));
  };
  if (!any_of(shader.body(), needs_lowering)) return false;
  const bool counted = caps.has(Op::active_count, Scalar::i32) && rewrite(shader, &count_active);
  SubgroupLowering lowering(shader, caps);
  return rewrite(
             shader, [&](Builder& b, Instr* instr) { return lowering.lower(b, instr); }, Revisit::yes) ||
         counted;
}

}  // namespace tessera::lower
