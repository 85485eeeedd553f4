// Moving values between invocations: any type as words, and any pattern as a shuffle.
#include <algorithm>

#include "compiler/lower/subgroups/rules.h"

namespace tessera::lower {
namespace {

using namespace ir;

// One broadcast from each invocation.
Value shuffle_by_broadcasts(Builder& b, Value value, Value index, uint32_t size) {
  auto step = [&](Value source, ValueSpan so_far) {
    Value offered = b.read_invocation(value, source);
    return Values{b.select(b.ieq(index, source), offered, so_far[0])};
  };
  return b.for_range(0, size, 1, {value}, step, Unroll::never)[0];
}

Value source_of(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  Value index = instr->arg(1);
  if (instr->op == Op::read_invocation) return index;
  Value self = b.subgroup_invocation();
  auto within_cluster = [&](Value position, uint32_t cluster) {
    position = b.iand(position, cluster - 1);
    return cluster < s.size ? b.ior(b.iand(self, ~(cluster - 1)), position) : position;
  };
  switch (instr->op) {
    case Op::shuffle_xor: return b.ixor(self, index);
    case Op::shuffle_up: return b.isub(self, index);
    case Op::shuffle_down: return b.iadd(self, index);
    case Op::quad_broadcast: return within_cluster(index, 4);
    default:
      return within_cluster(b.iadd(self, index),
                            instr->cluster_size() != 0 ? std::min(instr->cluster_size(), s.size) : s.size);
  }
}

}  // namespace

Value on_words(Builder& b, const Instr* instr) {
  Values args(instr->args().begin(), instr->args().end());
  const Scalar type = instr->type.scalar;
  auto apply = [&](Value word) {
    args[0] = word;
    return b.emit(*instr, Scalar::i32, args);
  };
  if (type == Scalar::boolean) return b.ine(apply(b.select(args[0], 1, 0)), 0);
  const Scalar integer = integer_of_size(bit_size(type));
  Value bits = b.bitcast(integer, args[0]);
  Value result = apply(b.u2u(Scalar::i32, bits));
  return b.bitcast(type,
                   integer == Scalar::i64 ? b.pack64(result, apply(b.high32(bits))) : b.u2u(integer, result));
}

// Each group in turn is swapped in by way of its twin invocations, which therefore must be active.
Value widen_shuffle(const Subgroup& s, Value value, Value index) {
  Builder& b = s.b;
  const uint32_t width = s.caps.shuffle_width;
  if (!s.is_full || !s.has_on({Op::shuffle_xor}, value->type.scalar))
    return shuffle_by_broadcasts(b, value, index, s.size);
  Value distance = b.iand(b.ixor(b.subgroup_invocation(), index), ~(width - 1));
  Value near = b.ixor(index, distance);
  Value result = b.shuffle(value, near);
  for (uint32_t away = width; away < s.size; away += width) {
    Value offered = b.shuffle(b.shuffle_xor(value, away), near);
    result = b.select(b.ieq(distance, away), offered, result);
  }
  return result;
}

Value lower_shuffle(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  Value value = instr->arg(0);
  const bool is_word = value->type == Scalar::i32;
  if (!is_word && (instr->op == Op::shuffle || s.has_on(*instr, Scalar::i32))) return on_words(b, instr);
  switch (instr->op) {
    case Op::read_first: return b.read_invocation(value, s.is_full ? b.i32(0) : b.first_invocation());
    case Op::shuffle: return shuffle_by_broadcasts(b, value, instr->arg(1), s.size);
    default: return b.shuffle(value, source_of(s, instr));
  }
}

}  // namespace tessera::lower
