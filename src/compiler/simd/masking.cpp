#include "compiler/simd/masking.h"

#include <algorithm>

#include "compiler/simd/cross_lane.h"

namespace tessera::simd {

using namespace ir;

namespace {

// A load that tests its limit can do no harm in idle lanes, and costs them nothing unless it is a gather.
Value lanes_that_may_load(LaneBuilder& b, const Instr* load, const Divergence& flow, const Mask& mask) {
  const Level level = flow.level(load);
  const Address address = load->address();
  const bool is_checked =
      !address.limit->equals(kNoLimit) || (load->space() == Space::argument && address.offset->is_constant());
  if (level == Level::invocation)
    return is_checked && flow.has_shape(address.offset) ? b.boolean(true) : mask.lanes;
  if (is_checked || (mask.is_occupied && level >= mask.group)) return b.boolean(true);
  return any_in(b, std::min(level, mask.group), mask.lanes);
}

}  // namespace

Value any_in(LaneBuilder& b, Level group, Value mask) {
  if (mask->is_constant()) return mask;
  return group == Level::slice      ? b.any_lane(mask)
         : group == Level::subgroup ? b.vote_any(mask)
                                    : b.workgroup_any(mask);
}

void apply_mask(LaneBuilder& b, Instr* instr, const Divergence& flow, const Mask& mask) {
  // Whether it wraps was known only for the lanes that ran it.
  instr->mode = instr->mode & (Mode::exact | Mode::keep_specials);
  if (instr->op == Op::shuffle && flow.level(instr) >= Level::subgroup) instr->op = Op::read_invocation;
  if (mask.lanes->equals(1)) return;
  if (instr->is(Trait::addressed)) {
    Value lanes = instr->op == Op::load ? lanes_that_may_load(b, instr, flow, mask) : mask.lanes;
    return instr->set_arg(Role::enable, b.both(instr->arg(Role::enable), lanes));
  }
  switch (instr->op) {
    case Op::vote_any:
    case Op::ballot_word: return instr->set_arg(0, b.both(instr->arg(0), mask.lanes));
    case Op::all_lanes:
    case Op::vote_all: return instr->set_arg(0, b.either(instr->arg(0), b.opposite(mask.lanes)));
    case Op::first_where: return instr->set_arg(Role::condition, mask.lanes);
    case Op::reduce:
    case Op::clustered_reduce:
    case Op::inclusive_scan:
    case Op::exclusive_scan: {
      Value neutral = identity_of(b, instr->alu_op(), instr->type.scalar);
      return instr->set_arg(0, b.select(mask.lanes, instr->arg(0), neutral));
    }
    default: return;
  }
}

}  // namespace tessera::simd
