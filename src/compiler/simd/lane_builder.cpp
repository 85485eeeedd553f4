#include "compiler/simd/lane_builder.h"

#include <algorithm>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "util/bits.h"

namespace tessera::simd {

using namespace ir;

Value LaneBuilder::constants(Scalar type, PerLane bits) {
  Key key{type, {}};
  bool is_same = true;
  for (uint32_t lane = 0; lane < width; ++lane) {
    key.second[lane] = bits(lane) & low_mask(bit_size(type));
    is_same &= key.second[lane] == key.second[0];
  }
  if (is_same) return constant(type, key.second[0]);
  Value& vector = pool_[key];
  if (vector == nullptr) {
    Value args[analysis::kMaxLanes];
    for (uint32_t lane = 0; lane < width; ++lane) args[lane] = constant(type, key.second[lane]);
    vector = shader.create({Op::lanes}, type, {args, width});
    shader.body().insert_before(shader.body().first, vector);
  }
  return vector;
}

Value LaneBuilder::lane_index() {
  return constants(Scalar::i32, [](uint32_t lane) { return lane; });
}

Value LaneBuilder::offsets(Scalar type, const analysis::LaneOffsets& offsets) {
  return constants(type, [&](uint32_t lane) { return int64_t{offsets[lane]}; });
}

Value LaneBuilder::folded(const Instr* instr) { return folded(instr, instr->args()); }

Value LaneBuilder::folded(const Instr* instr, ValueSpan args) {
  if (args.empty() || !instr->type.is_scalar() || !std::ranges::all_of(args, is_constant_vector))
    return nullptr;
  const Scalar type = instr->type.scalar;
  if (instr->is(Trait::alu)) {
    return constants(type, [&](uint32_t lane) {
      uint64_t operands[4];
      for (size_t i = 0; i < args.size(); ++i) operands[i] = lane_bits(args[i], lane);
      return evaluate(instr->op, type, instr->source_type().scalar, operands);
    });
  }
  auto mask = [&] {
    uint64_t bits = 0;
    for (uint32_t lane = 0; lane < width; ++lane) bits |= lane_bits(args[0], lane) << lane;
    return bits;
  };
  switch (instr->op) {
    case Op::permute:
    case Op::read_lane:
      return constants(type,
                       [&](uint32_t lane) { return lane_bits(args[0], lane_bits(args[1], lane) % width); });
    case Op::mask_lanes: return constants(type, [&](uint32_t lane) { return args[0]->bits() >> lane; });
    case Op::lane_mask: return i32(mask());
    case Op::any_lane: return boolean(mask() != 0);
    case Op::all_lanes: return boolean(mask() == low_mask(width));
    default: return nullptr;
  }
}

Value LaneBuilder::folded_deeply(Value value, unsigned depth) {
  if (depth == 0 || !value->is(Trait::alu)) return value;
  Value args[4];
  for (unsigned i = 0; i < value->arg_count(); ++i) {
    args[i] = folded_deeply(value->arg(i), depth - 1);
    if (!is_constant_vector(args[i])) return value;
  }
  return folded(value, {args, value->arg_count()});
}

Value LaneBuilder::rearranged(Value a, Value b, PerLane source) {
  bool uses[2] = {};
  bool is_in_place = true;
  for (uint32_t lane = 0; lane < width; ++lane) {
    uses[source(lane) / width] = true;
    is_in_place &= source(lane) % width == lane;
  }
  if (a == b || !uses[0] || !uses[1]) {
    Value only = uses[0] ? a : b;
    if (is_in_place || only->is_constant()) return only;
    return permute(only, constants(Scalar::i32, [&](uint32_t lane) { return source(lane) % width; }));
  }
  if (!is_in_place) return permute2(a, b, constants(Scalar::i32, source));
  return select(constants(Scalar::boolean, [&](uint32_t lane) { return source(lane) < width; }), a, b);
}

// Pairs of vectors are permuted side by side and then blended, which keeps the dependency chain short.
Value LaneBuilder::gathered(ValueSpan vectors, PerLane source) {
  std::vector<uint64_t> used;
  for (uint32_t lane = 0; lane < width; ++lane) used.push_back(source(lane) / width);
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  Value result = nullptr;
  for (size_t i = 0; i < used.size(); i += 2) {
    const uint64_t first = used[i], second = used[std::min(i + 1, used.size() - 1)];
    Value pair = rearranged(vectors[first], vectors[second], [&](uint32_t lane) -> uint64_t {
      const uint64_t vector = source(lane) / width;
      return vector == first ? source(lane) % width : vector == second ? width + source(lane) % width : lane;
    });
    auto is_done = [&](uint32_t lane) { return source(lane) / width < first; };
    result = result ? select(constants(Scalar::boolean, is_done), result, pair) : pair;
  }
  return result;
}

Value LaneBuilder::looked_up(ValueSpan vectors, Value index) {
  if (vectors.size() == 1) return permute(vectors[0], index);
  Values pairs;
  for (size_t i = 0; i < vectors.size(); i += 2) pairs.push_back(permute2(vectors[i], vectors[i + 1], index));
  return chosen(pairs, index, 2 * width);
}

Value LaneBuilder::chosen(ValueSpan choices, Value index, uint32_t stride) {
  if (choices.size() == 1) return choices[0];
  const size_t half = choices.size() / 2;
  Value low = chosen(choices.first(half), index, stride), high = chosen(choices.subspan(half), index, stride);
  return select(ine(iand(index, half * stride), 0), high, low);
}

Value LaneBuilder::in_lane(Value value, Operand lane) {
  if (value->is_constant()) return value;
  if (value->type != Scalar::boolean) return read_lane(value, lane);
  return ine(iand(ushr(lane_mask(value), iand(lane, width - 1)), 1), 0);
}

Value LaneBuilder::both(Value a, Value b) {
  if (a->equals(0) || b->equals(0)) return boolean(false);
  return a == b ? a : iand(a, b);
}

Value LaneBuilder::either(Value a, Value b) {
  if (a->equals(1) || b->equals(1)) return boolean(true);
  return a == b ? a : ior(a, b);
}

Value LaneBuilder::opposite(Value mask) { return mask->op == Op::inot ? mask->arg(0) : inot(mask); }

}  // namespace tessera::simd
