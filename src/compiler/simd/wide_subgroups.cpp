#include "compiler/simd/wide_subgroups.h"

#include <utility>

#include "compiler/simd/atomics.h"
#include "compiler/simd/cross_lane.h"

namespace tessera::simd {

using namespace ir;

SubgroupUnroller::SubgroupUnroller(LaneBuilder& b, const ValueMap<Level>& lockstep,
                                   const ValueMap<bool>& is_shared)
    : b_(b), lockstep_(lockstep), is_shared_(is_shared) {}

void SubgroupUnroller::unroll(Instr* first, Instr* end, Value start, uint32_t slices) {
  while (cloners_.size() < slices) cloners_.emplace_back(b_);
  slices_ = std::span(cloners_).first(slices);
  start_ = start;
  b_.cursor = Cursor::before(first);
  copy(first, end);
  // What follows uses only values that the slices agree on.
  while (first != end) {
    Instr* instr = std::exchange(first, first->next);
    for (Value result : instr->is(Trait::construct) ? instr->results() : ValueSpan{})
      result->replace_with(slices_[0][result]);
    instr->type.is_none() ? instr->remove() : instr->replace_with(slices_[0][instr]);
  }
}

void SubgroupUnroller::copy(const Instr* first, const Instr* end) {
  bool takes_turns = false;
  while (first != end) {
    takes_turns |= first->op == Op::interleave;
    if (is_joint(first)) {
      copy_joint(first);
      first = first->next;
      continue;
    }
    const Instr* stop = first->next;
    while (!takes_turns && stop != end && !is_joint(stop)) stop = stop->next;
    for (uint32_t slice = 0; slice < slices_.size(); ++slice) {
      for (const Instr* instr = first; instr != stop; instr = instr->next) copy_for_slice(instr, slice);
    }
    first = stop;
  }
}

bool SubgroupUnroller::is_joint(const Instr* instr) const {
  return instr->is(Trait::jump) || lockstep_[instr] >= Level::subgroup ||
         (instr->op == Op::atomic && is_shared_[instr]);
}

void SubgroupUnroller::share(const Instr* original, Value copy) {
  for (Cloner& slice : slices_) slice.map(original, copy);
}

void SubgroupUnroller::copy_for_slice(const Instr* instr, uint32_t slice) {
  if (instr->op == Op::slice_start) {
    const uint32_t size = b_.shader.subgroup_size;
    Value in_subgroup = slices_.size() * b_.width < size ? b_.iand(start_, size - 1) : b_.i32(0);
    slices_[slice].map(instr,
                       b_.iadd(instr->scope() == Scope::workgroup ? start_ : in_subgroup, slice * b_.width));
  } else if (!is_shared_[instr] || instr->is(Trait::construct)) {
    slices_[slice].clone(instr);
  } else if (slice == 0) {
    share(instr, slices_[0].clone(instr));
  }
}

Values SubgroupUnroller::passed(const Instr* instr, ValueSpan receivers) const {
  Values values;
  for (unsigned i = 0; i < receivers.size(); ++i) {
    const size_t copies = is_shared_[receivers[i]] ? 1 : slices_.size();
    for (size_t slice = 0; slice < copies; ++slice) values.push_back(slices_[slice][instr->arg(i)]);
  }
  return values;
}

void SubgroupUnroller::receive(ValueSpan receivers, FunctionRef<Value(Type)> add) {
  for (Value receiver : receivers) {
    share(receiver, add(receiver->type));
    for (size_t slice = 1; slice < slices_.size() && !is_shared_[receiver]; ++slice) {
      slices_[slice].map(receiver, add(receiver->type));
    }
  }
}

void SubgroupUnroller::copy_construct(const Instr* construct) {
  const Values args = construct->op == Op::if_ ? Values{slices_[0][construct->arg(0)]}
                                               : passed(construct, construct->params());
  Instr* joint = b_.emit(*construct, {}, args);
  share(construct, joint);
  receive(construct->params(), [&](Type type) { return b_.shader.add_param(joint, type); });
  receive(construct->results(), [&](Type type) { return b_.shader.add_result(joint, type); });
  const Cursor outer = b_.cursor;
  for (unsigned i = 0; i < construct->regions().size(); ++i) {
    b_.cursor = Cursor::end_of(joint->region(i));
    copy(construct->region(i).first, nullptr);
  }
  b_.cursor = outer;
}

void SubgroupUnroller::copy_joint(const Instr* instr) {
  if (instr->op == Op::interleave) return;
  b_.mode = instr->mode;
  b_.location = instr->location;
  if (instr->op == Op::barrier || instr->op == Op::collective) {
    slices_[0].clone(instr);
  } else if (instr->is(Trait::construct)) {
    copy_construct(instr);
  } else if (instr->op == Op::break_) {
    b_.break_(slices_[0][instr->target()], passed(instr, instr->target()->results()));
  } else if (instr->op == Op::continue_) {
    b_.continue_(slices_[0][instr->target()], passed(instr, instr->target()->params()));
  } else {
    std::vector<Values> operands(slices_.size());
    for (size_t slice = 0; slice < slices_.size(); ++slice) {
      for (Value arg : instr->args()) operands[slice].push_back(slices_[slice][arg]);
    }
    const Values results = instr->op == Op::atomic ? combine_atomic(b_, instr, operands)
                                                   : expand_cross_lane(b_, instr, operands);
    for (size_t slice = 0; slice < slices_.size(); ++slice) slices_[slice].map(instr, results[slice]);
  }
  b_.mode = Mode::none;
}

}  // namespace tessera::simd
