// Atomics on one address take their turns in the cache. Where a whole warp has the same address, one lane
// does the atomic for all.
#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

// Shaders that have done this themselves say `if (lane == first)`.
bool is_for_one_lane(const Instr* atomic, const analysis::Uniformity& uniformity) {
  const Instr* owner = atomic->parent->owner;
  if (owner->op != Op::if_ || uniformity.is_uniform(owner->arg(0))) return false;
  const Instr* condition = owner->arg(0);
  if (condition->op != (atomic->parent == &owner->region(0) ? Op::ieq : Op::ine)) return false;
  auto is_lane = [](const Instr* value) {
    return value->op == Op::subgroup_invocation || value->op == Op::local_invocation_index;
  };
  return is_lane(condition->arg(0)) || is_lane(condition->arg(1));
}

// The lowest lane acts as if the others had followed it in order.
Value combine(Builder& b, const Instr* atomic, bool is_used, bool has_uniform_value) {
  Address address = atomic->address();
  const Op op = atomic->alu_op();
  const Value value = atomic->arg(Role::value);
  const Value lanes = b.ballot_word(address.enable, 0);
  const Value before = b.iand(lanes, b.inot(b.ishl(b.i32(UINT32_MAX), b.subgroup_invocation())));
  const Value total =
      op == Op::iadd && has_uniform_value ? b.imul(b.bit_count(lanes), value) : b.reduce(value, op);
  address.enable = b.iand(address.enable, b.ieq(before, 0));
  const Value old = b.atomic(Scalar::i32, address, total, op, atomic->space(), atomic->scope());
  if (!is_used) return old;
  return b.iadd(b.shuffle(old, b.find_lsb(lanes)), b.imul(b.bit_count(before), value));
}

}  // namespace

bool combine_atomics(Shader& shader) {
  if (!any_of(shader.body(), [](const Instr* instr) { return instr->op == Op::atomic; })) return false;
  const analysis::Uniformity uniformity(shader);
  const ValueMap<uint32_t> uses = count_uses(shader);
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::atomic || instr->type != Scalar::i32 || is_for_one_lane(instr, uniformity))
      return nullptr;
    const Address address = instr->address();
    for (const Instr* part : {address.base, address.offset, address.limit, address.enable}) {
      if (!uniformity.is_uniform(part)) return nullptr;
    }
    const bool is_used = uses[instr] != 0, has_uniform_value = uniformity.is_uniform(instr->arg(Role::value));
    // Any other old value would need a scan.
    if (is_used && (instr->alu_op() != Op::iadd || !has_uniform_value)) return nullptr;
    const Value old = combine(b, instr, is_used, has_uniform_value);
    return is_used && !address.enable->equals(1) ? b.select(address.enable, old, 0) : old;
  });
}

}  // namespace tessera::sm90
