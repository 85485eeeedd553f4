// Reductions and scans: from the target's own where the type or the kind differs, else from shuffles.
#include <algorithm>

#include "compiler/ir/evaluate.h"
#include "compiler/lower/subgroups/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;

uint32_t cluster_of(const Subgroup& s, const Instr* instr) {
  const bool is_clustered = instr->op == Op::clustered_reduce && instr->cluster_size() != 0;
  return is_clustered ? std::min(instr->cluster_size(), s.size) : s.size;
}

// SPIR-V starts a float sum at +0, although only -0 leaves every value alone.
Value identity_of(Builder& b, const Instr* instr) {
  const Scalar type = instr->type.scalar;
  return b.constant(type, instr->alu_op() == Op::fadd ? 0 : identity(instr->alu_op(), type).value_or(0));
}

Value from_ballot(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  const Op op = instr->alu_op();
  const Relation relation = instr->op == Op::inclusive_scan   ? Relation::le
                            : instr->op == Op::exclusive_scan ? Relation::lt
                                                              : Relation::all;
  Value vote = op == Op::iand ? b.inot(instr->arg(0)) : instr->arg(0);
  const Values words = keep_related(s, ballot_words(s, vote), relation, cluster_of(s, instr));
  if (op == Op::ixor) return b.ine(b.iand(count_bits(b, words), 1), 0);
  return op == Op::iand ? b.inot(any_bit(b, words)) : any_bit(b, words);
}

Value from_native(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  const Op op = instr->alu_op();
  Value value = instr->arg(0);
  const Scalar type = value->type.scalar;
  const bool is_signed = op == Op::imin || op == Op::imax;
  if (is_integer(type) && s.has_on(*instr, Scalar::i32)) {
    const bool is_bitwise = op == Op::iand || op == Op::ior || op == Op::ixor;
    if (is_bitwise || (type != Scalar::i64 && !is_signed)) return on_words(b, instr);
    if (type != Scalar::i64) {
      // Only the identity of a word is out of the narrow range.
      Value wide = b.emit(*instr, Scalar::i32, {b.i2i(Scalar::i32, value)});
      if (instr->op == Op::exclusive_scan)
        wide = b.alu(op, {wide, b.i2i(Scalar::i32, identity_of(b, instr))});
      return b.u2u(type, wide);
    }
  }
  auto has = [&](Op kind) { return s.has_on({kind, {static_cast<uint32_t>(op)}}, type); };
  if (instr->op == Op::inclusive_scan && has(Op::exclusive_scan))
    return b.alu(op, {b.exclusive_scan(value, op), value});
  if (instr->op == Op::exclusive_scan && (op == Op::iadd || op == Op::ixor) && has(Op::inclusive_scan)) {
    return b.alu(op == Op::iadd ? Op::isub : op, {b.inclusive_scan(value, op), value});
  }
  return nullptr;
}

// With every invocation active, the partners are at fixed distances.
Value among_all(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  const Op op = instr->alu_op();
  Value total = instr->arg(0);
  if (instr->op == Op::reduce || instr->op == Op::clustered_reduce) {
    for (uint32_t step = 1; step < cluster_of(s, instr); step *= 2)
      total = b.alu(op, {total, b.shuffle_xor(total, step)});
    return total;
  }
  Value self = b.subgroup_invocation();
  for (uint32_t step = 1; step < s.size; step *= 2) {
    Value joined = b.alu(op, {b.shuffle_up(total, step), total});
    total = b.select(b.uge(self, step), joined, total);
  }
  if (instr->op == Op::inclusive_scan) return total;
  if (op == Op::iadd) return b.isub(total, instr->arg(0));
  Value shifted = b.shuffle_up(total, 1);
  return b.select(b.ieq(self, 0), identity_of(b, instr), shifted);
}

// Pointer jumping, as in Wyllie's list ranking: each step doubles the run of active invocations that a total
// covers, and no inactive one is ever read for its value.
Value among_active(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  const uint32_t cluster = cluster_of(s, instr);
  const Values active = ballot_words(s, b.boolean(true));
  Value neighbor = highest_bit(b, keep_related(s, active, Relation::lt, cluster));
  Value total = instr->arg(0);
  Value link = neighbor;
  for (uint32_t step = 1; step < cluster; step *= 2) {
    Value is_linked = b.ige(link, 0);
    Value source = b.iand(link, s.size - 1);
    total = b.select(is_linked, b.alu(instr->alu_op(), {b.shuffle(total, source), total}), total);
    if (2 * step < cluster) link = b.select(is_linked, b.shuffle(link, source), link);
  }
  switch (instr->op) {
    case Op::inclusive_scan: return total;
    case Op::exclusive_scan: {
      Value before = b.shuffle(total, b.iand(neighbor, s.size - 1));
      return b.select(b.ige(neighbor, 0), before, identity_of(b, instr));
    }
    case Op::reduce: return b.read_invocation(total, highest_bit(b, active));
    default: return b.shuffle(total, highest_bit(b, keep_related(s, active, Relation::all, cluster)));
  }
}

}  // namespace

Value lower_scan(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;

  if (instr->type == Scalar::boolean) return from_ballot(s, instr);
  if (Value native = from_native(s, instr)) return native;
  if (s.is_full) return among_all(s, instr);
  return b.if_else(
      b.ieq(b.active_count(), s.size), [&] { return Values{among_all(s, instr)}; },
      [&] { return Values{among_active(s, instr)}; })[0];
}

}  // namespace tessera::lower
