// Subgroup ops, each written as its definition.
#include <bitset>
#include <optional>

#include "compiler/interp/machine.h"
#include "compiler/ir/evaluate.h"

namespace tessera::interp {
namespace {

using ir::Instr;
using ir::Op;
using Ballot = std::bitset<128>;

bool is_related(ir::Relation relation, uint32_t other, uint32_t self) {
  switch (relation) {
    case ir::Relation::eq: return other == self;
    case ir::Relation::lt: return other < self;
    case ir::Relation::le: return other <= self;
    case ir::Relation::gt: return other > self;
    case ir::Relation::ge: return other >= self;
    default: return true;
  }
}

uint64_t word_of(const Ballot& ballot, uint32_t word) {
  return (ballot >> 32 * word & Ballot(~0U)).to_ullong();
}

// One op in one subgroup.
class Subgroup {
 public:
  Subgroup(Machine& m, const Instr* instr, LaneSpan active)
      : instr_(instr), active_(active), size_(m.subgroup_size()), base_(active[0] / size_ * size_) {
    if (instr->arg_count() > 0) value_ = m[instr->arg(0)];
    if (instr->arg_count() > 1) index_ = m[instr->arg(1)];
  }

  // One component of one invocation's result; nothing if this is no subgroup op.
  std::optional<uint64_t> result(uint32_t lane, uint32_t component) const {
    const uint32_t self = lane - base_;
    switch (instr_->op) {
      case Op::elect: return lane == active_.front();
      case Op::first_invocation: return active_.front() - base_;
      case Op::last_invocation: return active_.back() - base_;
      case Op::active_count: return active_.size();
      case Op::vote_any: return fold(Op::ior, 0, 0, size_);
      case Op::vote_all: return fold(Op::iand, 0, 0, size_);
      case Op::vote_equal: return all_equal();
      case Op::quad_any: return fold_cluster(Op::ior, 0, self, 4);
      case Op::quad_all: return fold_cluster(Op::iand, 0, self, 4);
      case Op::ballot: return word_of(votes(), component);
      case Op::ballot_word: return word_of(votes(), instr_->word());
      case Op::inverse_ballot: return operand_ballot(lane)[self];
      case Op::ballot_bit: return index_(lane) < size_ && operand_ballot(lane)[index_(lane)];
      case Op::ballot_count: return (operand_ballot(lane) & mask(self)).count();
      case Op::ballot_find_lsb:
      case Op::ballot_find_msb: return find_bit(operand_ballot(lane));
      case Op::subgroup_mask: return word_of(mask(self), component);
      case Op::reduce: return fold(instr_->alu_op(), component, 0, size_);
      case Op::clustered_reduce: return fold_cluster(instr_->alu_op(), component, self, cluster_size());
      case Op::inclusive_scan: return fold(instr_->alu_op(), component, 0, self + 1);
      case Op::exclusive_scan: return fold(instr_->alu_op(), component, 0, self);
      default:
        const std::optional<uint32_t> from = source(lane);
        if (!from) return std::nullopt;
        return std::ranges::binary_search(active_, base_ + *from) && *from < size_
                   ? value_(base_ + *from, component)
                   : 0;
    }
  }

 private:
  std::optional<uint32_t> source(uint32_t lane) const {
    const uint32_t self = lane - base_;
    switch (instr_->op) {
      case Op::read_first: return active_.front() - base_;
      case Op::read_invocation:
      case Op::shuffle: return index_(lane);
      case Op::shuffle_xor: return self ^ index_(lane);
      case Op::shuffle_up: return self - index_(lane);
      case Op::shuffle_down: return self + index_(lane);
      case Op::rotate: return self / cluster_size() * cluster_size() + (self + index_(lane)) % cluster_size();
      case Op::quad_broadcast: return self / 4 * 4 + index_(lane) % 4;
      default: return std::nullopt;
    }
  }

  uint32_t cluster_size() const {
    return instr_->cluster_size() != 0 ? std::min(instr_->cluster_size(), size_) : size_;
  }

  // Over the active invocations in [begin, end).
  uint64_t fold(Op op, uint32_t component, uint32_t begin, uint32_t end) const {
    const Scalar type = instr_->type.scalar;
    std::optional<uint64_t> total;
    for (uint32_t lane : active_) {
      if (lane - base_ < begin || lane - base_ >= end) continue;
      total = total ? combine(op, type, *total, value_(lane, component)) : value_(lane, component);
    }
    if (total) return *total;
    return op == Op::fadd ? 0 : ir::identity(op, type).value_or(0);
  }

  uint64_t fold_cluster(Op op, uint32_t component, uint32_t self, uint32_t size) const {
    return fold(op, component, self / size * size, self / size * size + size);
  }

  bool all_equal() const {
    const Scalar type = instr_->arg(0)->type.scalar;
    return std::ranges::all_of(active_, [&](uint32_t lane) {
      for (uint32_t i = 0; i < value_.count; ++i) {
        const uint64_t a = value_(lane, i), b = value_(active_[0], i);
        if (ir::is_float(type) ? ir::float_value(type, a) != ir::float_value(type, b) : a != b) return false;
      }
      return true;
    });
  }

  Ballot votes() const {
    Ballot ballot;
    for (uint32_t lane : active_) ballot[lane - base_] = value_(lane) != 0;
    return ballot;
  }

  Ballot operand_ballot(uint32_t lane) const {
    Ballot ballot;
    for (uint32_t i = 0; i < value_.count; ++i) ballot |= Ballot(value_(lane, i)) << 32 * i;
    return ballot & ~Ballot() >> (ballot.size() - size_);
  }

  Ballot mask(uint32_t self) const {
    Ballot ballot;
    for (uint32_t other = 0; other < size_; ++other)
      ballot[other] = is_related(instr_->relation(), other, self);
    return ballot;
  }

  uint32_t find_bit(const Ballot& ballot) const {
    for (uint32_t i = 0; i < size_; ++i) {
      const uint32_t bit = instr_->op == Op::ballot_find_lsb ? i : size_ - 1 - i;
      if (ballot[bit]) return bit;
    }
    return ~0U;
  }

  const Instr* instr_;
  LaneSpan active_;
  uint32_t size_, base_;
  View value_, index_;
};

}  // namespace

bool run_subgroup_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  if (instr->type.is_none() || !Subgroup(m, instr, lanes.first(1)).result(lanes[0], 0)) return false;
  const View result = m[instr];
  const bool is_uniform = instr->is(ir::Trait::subgroup_uniform);
  m.for_each_group(ir::Scope::subgroup, lanes, [&](LaneSpan active) {
    const Subgroup subgroup(m, instr, active);
    for (uint32_t lane : active) {
      for (uint32_t i = 0; i < result.count; ++i)
        result(lane, i) = is_uniform && lane != active[0] ? result(active[0], i) : *subgroup.result(lane, i);
    }
  });
  return true;
}

}  // namespace tessera::interp
