// Atomics, a lane at a time or, where the lanes agree on the address, combined first. One thread runs a whole
// workgroup, so those on shared memory are plain loads and stores.
#include <algorithm>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/walk.h"
#include "compiler/simd/cross_lane.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

bool is_atomic(const Instr* instr) {
  return instr->op == Op::atomic || instr->op == Op::atomic_exchange ||
         instr->op == Op::atomic_compare_exchange;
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
    const Address address = atomic->address();
    const bool has_one_object = uniformity_.is_uniform(address.base) && uniformity_.is_uniform(address.limit);
    if (has_one_object && uniformity_.is_uniform(address.offset) && can_combine(atomic))
      return combined(atomic);
    if (has_one_object && atomic->space() == Space::shared && are_apart(address.offset))
      return update(atomic, atomic->args());
    return lane_by_lane(atomic);
  }

 private:
  bool can_combine(const Instr* atomic) const {
    if (atomic->op != Op::atomic || !atomic->type.is_scalar() || !is(atomic->alu_op(), Trait::commutative))
      return false;
    // A float's old values would not be those of any one order.
    return caps_.has(atomic->alu_op(), atomic->type.scalar) &&
           (!is_float(atomic->type.scalar) || uses_[atomic] == 0);
  }

  bool are_apart(const Instr* offset) const {
    const analysis::LaneShape shape = uniformity_.shape(offset);
    if (!shape.is_certain) return false;
    analysis::LaneOffsets offsets = *shape.offsets;
    const auto end = offsets.begin() + b_.width;
    std::sort(offsets.begin(), end);
    return std::adjacent_find(offsets.begin(), end) == end;
  }

  // The atomic with these operands, which are uniform unless the lanes cannot collide.
  Value update(const Instr* atomic, ValueSpan args) {
    if (atomic->space() != Space::shared) {
      Operation once = *atomic;
      once.op = atomic->op == Op::atomic            ? Op::uniform_atomic
                : atomic->op == Op::atomic_exchange ? Op::uniform_exchange
                                                    : Op::uniform_compare_exchange;
      return b_.emit(once, atomic->type, args);
    }
    const Address address{args[0], args[1], args[2], args[3]};
    const uint32_t size = byte_size(atomic->type.scalar);
    Value old = b_.load(atomic->type, address, Space::shared, size, Access::ordered);
    Value value = args.back();
    if (atomic->op == Op::atomic) value = b_.alu(atomic->alu_op(), {old, value});
    if (atomic->op == Op::atomic_compare_exchange) value = b_.select(b_.ieq(old, args[4]), value, old);
    b_.store(address, value, Space::shared, size, Access::ordered);
    return old;
  }

  Value combined(const Instr* atomic) {
    const Op op = atomic->alu_op();
    const Address address = atomic->address();
    Value value = atomic->arg(Role::value);
    Value share = b_.select(address.enable, value, identity_of(b_, op, value->type.scalar));
    const bool counts = op == Op::iadd && value->type == Scalar::i32 && uniformity_.is_uniform(value);
    Value total = counts ? b_.imul(value, b_.bit_count(b_.lane_mask(address.enable)))
                         : b_.in_lane(reduce_lanes(b_, op, share, b_.width), 0);
    Value old =
        update(atomic, {address.base, address.offset, address.limit, b_.any_lane(address.enable), total});
    return uses_[atomic] == 0 ? old : b_.alu(op, {old, scan_earlier_lanes(b_, op, share)});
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
    return update(atomic, args);
  }

  Value lane_by_lane(const Instr* atomic) {
    const Values rows = stage(atomic);
    Values state(atomic->type.rows, b_.constant(atomic->type.scalar, 0));
    state.push_back(b_.lane_mask(atomic->arg(Role::enable)));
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

bool lower_atomics(Shader& shader, const Capabilities& caps) {
  if (!any_of(shader.body(), [](const Instr* instr) { return is_atomic(instr); })) return false;
  AtomicLowering lowering(shader, caps);
  return rewrite(shader,
                 [&](Builder&, Instr* instr) { return is_atomic(instr) ? lowering.lower(instr) : nullptr; });
}

}  // namespace tessera::simd
