#include "compiler/simd/cross_lane.h"

#include <algorithm>

#include "compiler/ir/evaluate.h"
#include "compiler/simd/simd.h"

namespace tessera::simd {

using namespace ir;

namespace {

// `filler` moves into the first `distance` lanes.
Value shifted_up(LaneBuilder& b, Value value, uint32_t distance, Value filler) {
  Value moved = b.rearranged(value, [&](uint32_t lane) { return (lane - distance) % b.width; });
  return b.select(b.constants(Scalar::boolean, [&](uint32_t lane) { return lane >= distance; }), moved,
                  filler);
}

Value scan_lanes(LaneBuilder& b, Op op, Value value) {
  for (uint32_t distance = 1; distance < b.width; distance *= 2) {
    value = b.alu(op, {shifted_up(b, value, distance, identity_of(b, op, value->type.scalar)), value});
  }
  return value;
}

Values reduce(LaneBuilder& b, const Instr* instr, ValueSpan slices) {
  const uint32_t size = slices.size() * b.width;
  const bool is_whole = instr->op == Op::reduce || instr->cluster_size() == 0;
  const uint32_t cluster = is_whole ? size : std::min(size, instr->cluster_size());
  const uint32_t step = std::max(1U, cluster / b.width);
  Values results;
  for (size_t first = 0; first < slices.size(); first += step) {
    Value total =
        reduce_lanes(b, instr->alu_op(), combine(b, instr->alu_op(), slices.subspan(first, step)), cluster);
    results.insert(results.end(), step, instr->op == Op::reduce ? b.in_lane(total, 0) : total);
  }
  return results;
}

Value shuffle(LaneBuilder& b, ValueSpan slices, Value index) {
  index = b.folded_deeply(index);
  if (is_constant_vector(index)) {
    return b.gathered(slices,
                      [&](uint32_t lane) { return lane_bits(index, lane) % (slices.size() * b.width); });
  }
  return b.looked_up(slices, index);
}

Value ballot_word(LaneBuilder& b, ValueSpan slices, uint32_t word) {
  Value bits = b.i32(0);
  for (uint32_t shift = 0; shift < 32; shift += b.width) {
    const size_t slice = (word * 32 + shift) / b.width;
    if (slice < slices.size()) bits = b.ior(bits, b.ishl(b.lane_mask(slices[slice]), shift));
  }
  return bits;
}

Value first_where(LaneBuilder& b, ValueSpan values, ValueSpan conditions) {
  if (conditions[0]->equals(1)) return b.in_lane(values[0], 0);
  Value bits = b.lane_mask(conditions[0]);
  Value here = b.in_lane(values[0], b.find_lsb(bits));
  if (values.size() == 1) return here;
  return b.select(b.ine(bits, 0), here, first_where(b, values.subspan(1), conditions.subspan(1)));
}

}  // namespace

Value identity_of(Builder& b, Op op, Scalar type) { return b.constant(type, identity(op, type).value()); }

Value reduce_lanes(LaneBuilder& b, Op op, Value value, uint32_t cluster_size) {
  for (uint32_t distance = std::min(cluster_size, b.width) / 2; distance != 0; distance /= 2) {
    value = b.alu(op, {value, b.rearranged(value, [&](uint32_t lane) { return lane ^ distance; })});
  }
  return value;
}

Value combine(LaneBuilder& b, Op op, ValueSpan values) {
  if (values.size() == 1) return values[0];
  const size_t half = values.size() / 2;
  return b.alu(op, {combine(b, op, values.first(half)), combine(b, op, values.subspan(half))});
}

Values scan(LaneBuilder& b, Op op, ValueSpan slices, bool is_inclusive) {
  Values results;
  Value carry = identity_of(b, op, slices[0]->type.scalar);
  for (Value slice : slices) {
    Value inclusive = scan_lanes(b, op, slice);
    if (!results.empty()) inclusive = b.alu(op, {carry, inclusive});
    results.push_back(is_inclusive ? inclusive : shifted_up(b, inclusive, 1, carry));
    carry = b.in_lane(inclusive, b.width - 1);
  }
  return results;
}

Values expand_cross_lane(LaneBuilder& b, const Instr* instr, std::span<const Values> operands) {
  auto operand = [&](unsigned index) {
    Values slices;
    for (const Values& args : operands) slices.push_back(args[index]);
    return slices;
  };
  auto for_all = [&](Value value) { return Values(operands.size(), value); };
  const Values values = operand(0);
  switch (instr->op) {
    case Op::workgroup_any:
    case Op::vote_any: return for_all(b.any_lane(combine(b, Op::ior, values)));
    case Op::vote_all: return for_all(b.all_lanes(combine(b, Op::iand, values)));
    case Op::ballot_word: return for_all(ballot_word(b, values, instr->word()));
    case Op::first_where: return for_all(first_where(b, values, operand(1)));
    case Op::read_invocation:
      return for_all(b.in_lane(b.chosen(values, operands[0][1], b.width), operands[0][1]));
    case Op::reduce:
    case Op::clustered_reduce: return reduce(b, instr, values);
    case Op::inclusive_scan:
    case Op::exclusive_scan: return scan(b, instr->alu_op(), values, instr->op == Op::inclusive_scan);
    case Op::shuffle: {
      Values results = operand(1);
      for (Value& result : results) result = shuffle(b, values, result);
      return results;
    }
    default:
      throw CompileError("the CPU cannot run " + std::string(info(instr->op).name) + " until it is lowered");
  }
}

bool takes_subgroup_op(const Operation& operation, Scalar source) {
  switch (operation.op) {
    case Op::vote_any:
    case Op::vote_all:
    case Op::ballot_word: return true;
    case Op::read_invocation:
    case Op::shuffle: return source != Scalar::boolean;
    case Op::reduce:
    case Op::clustered_reduce:
    case Op::inclusive_scan:
    case Op::exclusive_scan: return bit_size(source) >= 32;
    default: return false;
  }
}

}  // namespace tessera::simd
