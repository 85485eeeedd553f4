// Atomics, a lane at a time or, where the lanes agree on the address, combined first. One thread runs a whole
// workgroup, so those on shared memory are plain loads and stores.
#include "compiler/simd/atomics.h"

#include <algorithm>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/simd/cross_lane.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

bool needs_lowering(const Instr* instr) {
  if (instr->op == Op::uniform_atomic) return instr->space() == Space::shared;
  return instr->op == Op::atomic || instr->op == Op::atomic_exchange ||
         instr->op == Op::atomic_compare_exchange;
}

// The atomic with these operands, which are uniform unless the lanes cannot collide.
Value update(Builder& b, const Instr* atomic, ValueSpan args) {
  if (atomic->space() != Space::shared) {
    Operation once = *atomic;
    once.op = atomic->op == Op::atomic            ? Op::uniform_atomic
              : atomic->op == Op::atomic_exchange ? Op::uniform_exchange
                                                  : Op::uniform_compare_exchange;
    return b.emit(once, atomic->type, args);
  }
  const Address address{args[0], args[1], args[2], args[3]};
  const uint32_t size = byte_size(atomic->type.scalar);
  Value old = b.load(atomic->type, address, Space::shared, size, Access::ordered);
  Value value = args.back();
  if (atomic->has(Attribute::alu_op)) value = b.alu(atomic->alu_op(), {old, value});
  if (atomic->op == Op::atomic_compare_exchange) value = b.select(b.ieq(old, args[4]), value, old);
  b.store(address, value, Space::shared, size, Access::ordered);
  return old;
}

class AtomicLowering {
 public:
  AtomicLowering(Shader& shader, const Capabilities& caps)
      : caps_(caps),
        b_(shader, caps.lanes),
        uniformity_(shader, {.lanes = caps.lanes}),
        uses_(count_uses(shader)) {}

  Value lower(Instr* atomic) {
    b_.stand_in_for(atomic);
    if (atomic->op == Op::uniform_atomic) return update(b_, atomic, atomic->args());
    const Address address = atomic->address();
    const bool has_one_object = uniformity_.is_uniform(address.base) && uniformity_.is_uniform(address.limit);
    if (has_one_object && uniformity_.is_uniform(address.offset) &&
        can_combine_atomic(caps_, atomic, uses_[atomic] != 0)) {
      const Values operands(atomic->args().begin(), atomic->args().end());
      return combine_atomic(b_, atomic, {&operands, 1})[0];
    }
    if (has_one_object && atomic->space() == Space::shared && are_apart(address.offset))
      return update(b_, atomic, atomic->args());
    return lane_by_lane(atomic);
  }

 private:
  bool are_apart(const Instr* offset) const {
    const analysis::LaneShape shape = uniformity_.shape(offset);
    if (!shape.is_certain()) return false;
    analysis::LaneOffsets offsets = *shape.offsets;
    const auto end = offsets.begin() + b_.width;
    std::sort(offsets.begin(), end);
    return std::adjacent_find(offsets.begin(), end) == end;
  }

  // A load from a stored vector is quicker than moving a lane to a scalar register.
  Values stage(const Instr* atomic) {
    if (stage_ == nullptr) stage_ = reserve_scratch(b_.shader, kStagedOperands * row_bytes());
    Values rows(atomic->arg_count());
    for (unsigned i = 0; i < rows.size(); ++i) {
      Value arg = atomic->arg(i);
      if (uniformity_.is_uniform(arg) || i == atomic->arg_index(Role::enable) || !arg->type.is_scalar())
        continue;
      rows[i] = b_.iadd(stage_, i * row_bytes());
      b_.store_lanes(b_.unchecked(rows[i]), arg, Space::shared, arg->type.bytes());
    }
    b_.barrier(Scope::subgroup, Orders::none);
    return rows;
  }

  Value in_one_lane(const Instr* atomic, ValueSpan rows, Value lane) {
    Values args(atomic->args().begin(), atomic->args().end());
    for (unsigned i = 0; i < args.size(); ++i) {
      const Type type = args[i]->type;
      if (rows[i] != nullptr) {
        args[i] =
            b_.load(type, b_.unchecked(rows[i], b_.imul(lane, type.bytes())), Space::shared, type.bytes());
      } else if (type.is_vector()) {
        Values components = b_.components(args[i]);
        for (Value& component : components) component = b_.in_lane(component, lane);
        args[i] = b_.vec(components);
      }
    }
    args[atomic->arg_index(Role::enable)] = b_.boolean(true);
    return update(b_, atomic, args);
  }

  Value lane_by_lane(const Instr* atomic) {
    const Values rows = stage(atomic);
    Value enable = atomic->arg(Role::enable);
    if (uses_[atomic] == 0 && atomic->space() == Space::shared && enable->equals(1)) {
      for (uint32_t lane = 0; lane < b_.width; ++lane) in_one_lane(atomic, rows, b_.i32(lane));
      return b_.undef(atomic->type);
    }
    // A locked instruction is dear, and many a histogram's bin stays empty.
    if (uses_[atomic] == 0 && atomic->op == Op::atomic && atomic->alu_op() == Op::iadd &&
        atomic->type.is_scalar()) {
      enable = b_.both(enable, b_.ine(atomic->arg(Role::value), 0));
    }
    Values state(atomic->type.rows, b_.constant(atomic->type.scalar, 0));
    state.push_back(b_.lane_mask(enable));
    Instr* loop = b_.loop(state, Unroll::never);
    b_.fill(loop->region(), [&] {
      Value waiting = loop->params().back();
      const ValueSpan olds = loop->params().first(atomic->type.rows);
      b_.break_if(b_.ieq(waiting, 0), loop, olds);
      Value lane = b_.find_lsb(waiting);
      Values next = b_.components(in_one_lane(atomic, rows, lane));
      for (unsigned i = 0; i < next.size(); ++i)
        next[i] = b_.select(b_.ieq(b_.lane_index(), lane), next[i], olds[i]);
      next.push_back(b_.iand(waiting, b_.iadd(waiting, -1)));
      b_.continue_(loop, next);
      return Values{};
    });
    return b_.vec(loop->results());
  }

  uint32_t row_bytes() const { return 8 * b_.width; }

  static constexpr uint32_t kStagedOperands = 6;

  const Capabilities& caps_;
  LaneBuilder b_;
  const analysis::Uniformity uniformity_;
  const ValueMap<uint32_t> uses_;
  Value stage_ = nullptr;
};

}  // namespace

bool can_combine_atomic(const Capabilities& caps, const Instr* instr, bool is_used) {
  if (!instr->is(Trait::addressed) || !instr->has(Attribute::alu_op) || !instr->type.is_scalar() ||
      !is(instr->alu_op(), Trait::commutative))
    return false;
  // A float's old values would not be those of any one order.
  return caps.has(instr->alu_op(), instr->type.scalar) && !(is_float(instr->type.scalar) && is_used);
}

Values combine_atomic(LaneBuilder& b, const Instr* atomic, std::span<const Values> operands) {
  const Op op = atomic->alu_op();
  Values enables, shares;
  for (const Values& args : operands) {
    enables.push_back(args[atomic->arg_index(Role::enable)]);
    shares.push_back(b.select(enables.back(), args.back(), identity_of(b, op, atomic->type.scalar)));
  }
  Values args = operands[0];
  args[atomic->arg_index(Role::enable)] = b.any_lane(combine(b, Op::ior, enables));
  args.back() = b.in_lane(reduce_lanes(b, op, combine(b, op, shares), b.width), 0);
  Value old = update(b, atomic, args);
  Values olds = scan(b, op, shares, false);
  for (Value& earlier : olds) earlier = b.alu(op, {old, earlier});
  return olds;
}

bool lower_atomics(Shader& shader, const Capabilities& caps) {
  if (!any_of(shader.body(), [](const Instr* instr) { return needs_lowering(instr); })) return false;
  AtomicLowering lowering(shader, caps);
  return rewrite(shader, [&](Builder&, Instr* instr) {
    return needs_lowering(instr) ? lowering.lower(instr) : nullptr;
  });
}

}  // namespace tessera::simd
