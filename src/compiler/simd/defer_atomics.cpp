// Counters and histograms that the kernel only adds to are summed in scratch memory, and added to their
// buffer once for each run of workgroups. Relaxed atomics whose results nobody can see may happen that late,
// and a locked instruction costs ten times a plain one even before other cores compete for its cache line.
#include <map>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/simd/atomics.h"
#include "compiler/simd/cross_lane.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

constexpr uint32_t kMaxDeferredBytes = 32 << 10;
// Clearing and scanning this much costs a small part of one locked instruction.
constexpr uint32_t kBytesPerAtomic = 128;

struct Buffer {
  Values atomics;
  bool has_other_use = false;
};

bool is_fixed_argument(const Instr* value) {
  return value->op == Op::load && value->space() == Space::argument &&
         value->arg(Role::offset)->is_constant();
}

class AtomicDeferrer {
 public:
  AtomicDeferrer(Shader& shader, const Capabilities& caps)
      : b_(shader, caps.lanes), caps_(caps), uses_(count_uses(shader)) {}

  bool run() {
    bool changed = false;
    if (any_of(b_.shader.body(), [&](const Instr* instr) { return may_synchronize(instr); })) return false;
    for_each(b_.shader.body(), [&](Instr* instr) { note(instr); });
    for (const auto& [argument, buffer] : buffers_) {
      if (buffer.has_other_use) continue;
      defer(buffer.atomics);
      changed = true;
    }
    return changed;
  }

 private:
  static bool is_global(const Instr* instr) {
    return instr->is(Trait::addressed) && instr->space() == Space::global;
  }

  bool may_synchronize(const Instr* instr) const {
    if (!is_global(instr)) return instr->op == Op::fence;
    const bool may_be_anywhere = !is_fixed_argument(instr->arg(Role::base)) && !opt::is_timeless(instr);
    return may_be_anywhere || opt::has_access(instr, Access::ordered | Access::coherent) ||
           (instr->is(Trait::writes) && uses_[instr] != 0);
  }

  void note(Instr* instr) {
    if (!is_global(instr) || !is_fixed_argument(instr->arg(Role::base))) return;
    Buffer& buffer = buffers_[instr->arg(Role::base)->arg(Role::offset)->bits()];
    const Instr* model = buffer.atomics.empty() ? instr : buffer.atomics.front();
    if (can_combine_atomic(caps_, instr, false) && is_fixed_argument(instr->arg(Role::limit)) &&
        instr->alu_op() == model->alu_op() && instr->type == model->type) {
      buffer.atomics.push_back(instr);
    } else {
      buffer.has_other_use = true;
    }
  }

  Value copy_of(const Instr* argument) { return b_.emit(*argument, argument->type, argument->args()); }

  void defer(ValueSpan atomics) {
    const Instr* model = atomics.front();
    const Scalar type = model->type.scalar;
    const uint32_t size = byte_size(type), step = size * b_.width;
    Value sums = reserve_scratch(b_.shader, kMaxDeferredBytes);
    Value neutral = identity_of(b_, model->alu_op(), type);

    b_.cursor = Cursor::start_of(b_.shader.body());
    Value base = copy_of(model->arg(Role::base)), limit = copy_of(model->arg(Role::limit));
    const uint32_t per_workgroup = kBytesPerAtomic * (model->op == Op::atomic ? b_.width : 1);
    Value worthwhile =
        b_.umin(b_.imul(b_.umin(b_.run_length(), kMaxDeferredBytes), per_workgroup), kMaxDeferredBytes);
    Value is_deferred = b_.uge(worthwhile, limit);
    Value end = b_.select(is_deferred, limit, 0);
    b_.for_range(0, end, step, [&](Value offset) {
      b_.store_lanes(b_.unchecked(sums, offset), neutral, Space::shared, size);
    });

    b_.cursor = Cursor::before(b_.shader.body().last);
    b_.for_range(0, end, step, [&](Value offset) {
      Value sum = b_.load_lanes(type, b_.unchecked(sums, offset), Space::shared, size);
      const Scalar bits = integer_of_size(size * 8);
      Value has_changed = b_.ine(b_.bitcast(bits, sum), b_.bitcast(bits, neutral));
      Value offsets = b_.iadd(offset, b_.constants(Scalar::i32, [&](uint32_t lane) { return lane * size; }));
      b_.if_then(b_.any_lane(has_changed), [&] {
        b_.atomic(type, {base, offsets, limit, has_changed}, sum, model->alu_op(), Space::global,
                  model->scope());
      });
    });

    for (Instr* atomic : atomics) {
      b_.stand_in_for(atomic);
      Instr* choice = b_.if_(is_deferred);
      for (unsigned arm = 0; arm < 2; ++arm) {
        b_.fill(choice->region(arm), [&] {
          Instr* copy = b_.emit(*atomic, atomic->type, atomic->args());
          if (arm == 0) copy->set_space(Space::shared), copy->set_arg(Role::base, sums);
          return Values{};
        });
      }
      atomic->remove();
    }
  }

  LaneBuilder b_;
  const Capabilities& caps_;
  const ValueMap<uint32_t> uses_;
  // By the place of their address in the argument block.
  std::map<uint64_t, Buffer> buffers_;
};

}  // namespace

bool defer_atomics(Shader& shader, const Capabilities& caps) {
  const bool has_atomics = any_of(shader.body(), [](const Instr* instr) {
    return instr->op == Op::atomic || instr->op == Op::uniform_atomic;
  });
  return has_atomics && AtomicDeferrer(shader, caps).run();
}

}  // namespace tessera::simd
