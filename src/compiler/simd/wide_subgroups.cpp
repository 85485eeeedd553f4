#include "compiler/simd/wide_subgroups.h"

#include <utility>

#include "compiler/simd/cross_lane.h"

namespace tessera::simd {

using namespace ir;

SubgroupUnroller::SubgroupUnroller(LaneBuilder& b, const ValueMap<Level>& lockstep,
                                   const ValueMap<bool>& is_shared)
    : b_(b), lockstep_(lockstep), is_shared_(is_shared) {
  for (uint32_t first = 0; first < b.shader.subgroup_size; first += b.width) slices_.emplace_back(b);
}

void SubgroupUnroller::unroll(Instr* first, Instr* end, Value start) {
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
  while (first != end) {
    const Instr* joint = first;
    while (joint != end && !joint->is(Trait::jump) && lockstep_[joint] < Level::subgroup) joint = joint->next;
    for (uint32_t slice = 0; slice < slices_.size(); ++slice) {
      for (const Instr* instr = first; instr != joint; instr = instr->next) copy_for_slice(instr, slice);
    }
    if (joint == end) return;
    copy_joint(joint);
    first = joint->next;
  }
}

void SubgroupUnroller::share(const Instr* original, Value copy) {
  for (Cloner& slice : slices_) slice.map(original, copy);
}

void SubgroupUnroller::copy_for_slice(const Instr* instr, uint32_t slice) {
  if (instr->op == Op::slice_start) {
    slices_[slice].map(instr,
                       b_.iadd(instr->scope() == Scope::workgroup ? start_ : b_.i32(0), slice * b_.width));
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
    const Values results = expand_cross_lane(b_, instr, operands);
    for (size_t slice = 0; slice < slices_.size(); ++slice) slices_[slice].map(instr, results[slice]);
  }
  b_.mode = Mode::none;
}

}  // namespace tessera::simd
