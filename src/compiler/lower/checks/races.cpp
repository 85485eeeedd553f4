// Finds data races on shared memory, and reads of it before any write.
//
// Each granule of a variable has a shadow that remembers its last write and two of its reads, much as in
// FastTrack (Flanagan and Freund, 2009). Barriers make the clocks simple: an access is ordered after another
// if a workgroup barrier lies between them, or if they are in one subgroup and a subgroup barrier does.
#include <algorithm>
#include <map>

#include "compiler/lower/checks/checker.h"
#include "util/text.h"

namespace tessera::checks {
namespace {

using namespace ir;

// An access is remembered in two words. Its stamp is all that the usual path reads: the count of workgroup
// barriers so far, from 1; whether any invocation of a matrix's scope may have made it; and the local index.
constexpr uint32_t kInvocationMask = 0x3ff, kByMatrix = 0x400, kEpoch = 0x800;
// Its note has the count of subgroup barriers since the last workgroup barrier, two flags, and the site.
constexpr uint32_t kSiteMask = 0x3fff, kAtomic = 0x4000, kByWorkgroup = 0x8000, kPhaseShift = 16,
                   kLastPhase = 0xffff;

enum Slot : uint32_t { kWrite, kFirstRead, kOtherRead, kSlotCount };

// An array of stamps for each slot, then one of notes for each.
struct Shadow {
  uint32_t variable = 0;
  uint32_t granule = 16;
  uint32_t granules = 0;
};

struct Accessor {
  Instr* access;
  const Shadow* shadow;
  uint32_t race_site;
  Value stamp, note;
  bool is_matrix;
};

bool is_shared_access(const Instr* instr) {
  return instr->is(Trait::addressed) && instr->space() == Space::shared;
}
bool is_plain(const Instr* access) {
  return access->has(Attribute::access) && !any(access->access() & Access::ordered);
}
bool is_write(const Instr* access) { return access->is(Trait::writes); }
bool reads(const Instr* access) { return !access->type.is_none() && access->op != Op::atomic_exchange; }

const Instr* enclosing_callback(const Instr* instr) {
  for (const Instr* owner = instr->parent->owner; owner->parent != nullptr; owner = owner->parent->owner) {
    if (owner->is(Trait::callback)) return owner;
  }
  return nullptr;
}

class RaceDetector {
 public:
  explicit RaceDetector(Checker& checker) : checker_(checker), b_(checker.b) {}

  void run() {
    if (!plan_shadows()) return;
    add_clocks();
    for (Instr* instr : checker_.original) {
      if (instr->op == Op::barrier) advance_clocks(instr);
      if (may_hand_over_) follow_hand_over(instr);
      if (is_shared_access(instr)) instrument(instr);
    }
  }

 private:
  int64_t block_of(const Instr* access) const {
    const uint32_t variable = access->arg(Role::base)->variable();
    const uint32_t group = b_.shader.variables[variable].alias_group;
    return group != 0 ? -int64_t{group} : int64_t{variable};
  }

  // Fails if there is nothing to watch, or if a pointer's variable is known only at run time.
  bool plan_shadows() {
    std::map<int64_t, uint32_t> sizes;
    for (const Instr* instr : checker_.original) {
      if (!is_shared_access(instr)) continue;
      if (instr->arg(Role::base)->op != Op::variable_base) return false;
      uint32_t& size = sizes[block_of(instr)];
      size = std::max(size, b_.shader.variables[instr->arg(Role::base)->variable()].size);
      const uint32_t bits = access_bytes(instr) | (instr->has(Attribute::align) ? instr->align() : 0);
      Shadow& shadow = shadows_[block_of(instr)];
      shadow.granule = std::min(shadow.granule, bits & (0 - bits));
    }
    checker_.at_start();
    for (auto& [block, shadow] : shadows_) {
      shadow.granules = sizes[block] / shadow.granule;
      shadow.variable =
          b_.shader.add_variable({"shadow", Space::shared, 2 * kSlotCount * 4 * shadow.granules, 64});
      clear_stamps(shadow);
    }
    if (!shadows_.empty()) b_.barrier(Scope::workgroup, Orders::shared);
    return !shadows_.empty();
  }

  // What is cleared past the stamps is notes, which mean nothing without one.
  void clear_stamps(const Shadow& shadow) {
    const auto clear = [&](Value first) {
      Value offset = b_.imul(b_.iadd(first, checker_.invocation()), 4);
      b_.store(b_.address_of(shadow.variable, offset), b_.i32(0), Space::shared, 4);
    };
    b_.for_range(0, kSlotCount * shadow.granules, b_.shader.invocations(), clear, Unroll::never);
  }

  void add_clocks() {
    const auto has = [&](auto test) { return std::ranges::any_of(checker_.original, test); };
    has_phases_ = has([](const Instr* i) { return i->op == Op::barrier && i->scope() == Scope::subgroup; });
    may_hand_over_ = has([](const Instr* i) { return i->op == Op::fence; }) &&
                     has([](const Instr* i) { return is_shared_access(i) && !is_plain(i); });
    epoch_ = checker_.add_word(Space::local, kEpoch);
    phase_ = checker_.add_word(Space::local, 0);
    if (!may_hand_over_) return;
    for (Word* word : {&fenced_in_, &polled_in_, &acquired_in_}) *word = checker_.add_word(Space::local, 0);
    released_in_ = checker_.add_word(Space::shared, 0);
  }

  void advance_clocks(Instr* barrier) {
    checker_.after(barrier);
    if (barrier->scope() >= Scope::workgroup) {
      epoch_.set(b_.iadd(epoch_.get(), kEpoch));
      phase_.set(0);
    } else if (barrier->scope() == Scope::subgroup) {
      // Invocations that met at more barriers than others are ahead.
      phase_.set(b_.umin(b_.iadd(b_.reduce(phase_.get(), Op::umax), 1), kLastPhase));
    }
  }

  // Locks and flags order accesses without a barrier: one side fences and then writes atomically, and the
  // other reads atomically and then fences. Once both have happened in an epoch, the reader gets the benefit
  // of the doubt.
  void follow_hand_over(Instr* instr) {
    checker_.before(instr);
    if (instr->op == Op::fence) {
      fenced_in_.set(epoch_.get());
      acquired_in_.set(polled_in_.get());
    } else if (is_shared_access(instr) && !is_plain(instr)) {
      Value epoch = epoch_.get();
      if (is_write(instr)) b_.if_then(b_.ieq(fenced_in_.get(), epoch), [&] { released_in_.set(epoch); });
      if (!instr->type.is_none()) polled_in_.set(epoch);
    }
  }

  Accessor describe(Instr* access) {
    const Instr* joint = access->is(Trait::cooperative) ? access : enclosing_callback(access);
    const uint32_t site = checker_.site(
        access, Fault::data_race,
        concat("at byte {0} of ", checker_.memory_name(access), " is not ordered with {other}"));
    const uint32_t flags = (is_plain(access) ? 0 : kAtomic) |
                           (joint && matrix_type(joint).scope == Scope::workgroup ? kByWorkgroup : 0);
    return {access,
            &shadows_[block_of(access)],
            site,
            b_.ior(b_.ior(epoch_.get(), joint ? kByMatrix : 0), checker_.invocation()),
            b_.ior(b_.ishl(phase_.get(), kPhaseShift), flags | std::min(site, kSiteMask)),
            joint != nullptr};
  }

  void instrument(Instr* access) {
    checker_.before(access);
    const Accessor me = describe(access);
    if (access->is(Trait::cooperative)) {
      return checker_.for_each_element(
          access, [&](const cmat::TensorElement& element) { track(me, element.address); });
    }
    track(me, access->address());
    if (access->op == Op::store && is_plain(access)) check_for_rival(me);
  }

  void if_happens(const Accessor& me, const Address& address, FunctionRef<void()> body) {
    Value happens =
        cmat::both(b_, address.enable, b_.inot(is_past_limit(b_, address, access_bytes(me.access))));
    happens->equals(1) ? body() : b_.if_then(happens, body);
  }

  void track(const Accessor& me, const Address& address) {
    const auto track_granule = [&](Value offset) {
      is_write(me.access) ? track_write(me, offset) : track_read(me, offset);
    };
    if_happens(me, address, [&] {
      const uint32_t bytes = access_bytes(me.access), granule = me.shadow->granule;
      if (bytes == granule) return track_granule(address.offset);
      b_.for_range(
          0, bytes, granule, [&](Value part) { track_granule(b_.iadd(address.offset, part)); },
          Unroll::never);
    });
  }

  Address cell(const Accessor& me, Value offset, Operand array) {
    const uint32_t granule = me.shadow->granule;
    Value within = granule <= 4 ? b_.imul(offset, 4 / granule) : b_.udiv(offset, granule / 4);
    Value start = b_.imul(b_.literal(Scalar::i32, array), 4 * me.shadow->granules);
    return b_.address_of(me.shadow->variable, b_.iadd(within, start));
  }

  // Coherent, since shadows change under us between barriers.
  Value recall(const Accessor& me, Value offset, Operand array) {
    return b_.load(Scalar::i32, cell(me, offset, array), Space::shared, 4, Access::coherent);
  }

  void remember(const Accessor& me, Value offset, Slot slot, Value enable) {
    for (const auto& [array, word] : {std::pair{+slot, me.stamp}, {slot + kSlotCount, me.note}}) {
      Address address = cell(me, offset, array);
      address.enable = enable;
      b_.store(address, word, Space::shared, 4, Access::coherent);
    }
  }

  Value is_this_epoch(const Accessor& me, Value stamp) { return b_.ult(b_.ixor(stamp, me.stamp), kEpoch); }

  // Whether no workgroup barrier has followed an access that another invocation made, or may have made.
  Value is_concurrent(const Accessor& me, Value stamp) {
    return me.is_matrix ? is_this_epoch(me, stamp)
                        : b_.iand(is_this_epoch(me, stamp), b_.ine(stamp, me.stamp));
  }

  Value is_earlier_phase(const Accessor& me, Value stamp, Value note) {
    if (!has_phases_) return b_.boolean(false);
    Value same_subgroup = b_.ult(b_.iand(b_.ixor(stamp, me.stamp), kInvocationMask), b_.shader.subgroup_size);
    Value stays_in_it = b_.ieq(b_.iand(b_.ior(note, me.note), kByWorkgroup), 0);
    Value phase = b_.ushr(me.note, kPhaseShift);
    Value is_earlier = b_.ior(b_.ult(b_.ushr(note, kPhaseShift), phase), b_.ieq(phase, kLastPhase));
    return b_.iand(b_.iand(same_subgroup, stays_in_it), is_earlier);
  }

  void report_race(const Accessor& me, Value is_race, Value offset, Value stamp, Value note) {
    checker_.report_if(is_race, me.race_site, [&] {
      return Values{offset, b_.i32(0), b_.iand(stamp, kInvocationMask), b_.iand(note, kSiteMask)};
    });
  }

  void check_order(const Accessor& me, Value offset, Value slot, Value is_harmless) {
    Value stamp = recall(me, offset, slot), note = recall(me, offset, b_.iadd(slot, +kSlotCount));
    is_harmless = b_.ior(is_harmless, b_.ine(b_.iand(b_.iand(note, me.note), kAtomic), 0));
    is_harmless = b_.ior(is_harmless, is_earlier_phase(me, stamp, note));
    if (may_hand_over_) {
      Value epoch = epoch_.get();
      is_harmless =
          b_.ior(is_harmless, b_.iand(b_.ieq(acquired_in_.get(), epoch), b_.ieq(released_in_.get(), epoch)));
    }
    report_race(me, b_.iand(is_concurrent(me, stamp), b_.inot(is_harmless)), offset, stamp, note);
  }

  void check_initialized(const Accessor& me, Value offset, Value written) {
    checker_.report_if(
        b_.ieq(written, 0), me.access, Fault::uninitialized,
        concat("reads byte {0} of ", checker_.memory_name(me.access), ", which nothing has written"),
        {offset});
  }

  void track_read(const Accessor& me, Value offset) {
    Value written = recall(me, offset, +kWrite);
    Value is_suspect = b_.ior(b_.ieq(written, 0), is_concurrent(me, written));
    // Of two readers, one is not whoever writes next, so further ones add nothing.
    Value has_two = has_phases_ ? b_.boolean(false) : is_this_epoch(me, recall(me, offset, +kOtherRead));
    b_.if_then(is_suspect, [&] {
      check_initialized(me, offset, written);
      check_order(me, offset, b_.i32(kWrite), b_.boolean(false));
    });
    b_.if_then(b_.inot(has_two), [&] {
      Value first = recall(me, offset, +kFirstRead);
      Value is_needed =
          b_.iand(is_concurrent(me, first),
                  b_.inot(is_earlier_phase(me, first, recall(me, offset, kFirstRead + kSlotCount))));
      remember(me, offset, kFirstRead, b_.inot(is_needed));
      remember(me, offset, kOtherRead, is_needed);
    });
  }

  // Whether the memory holds something other than the store's value.
  Value differs_from_memory(const Instr* store) {
    Value value = store->arg(Role::value);
    const Values held =
        b_.components(b_.load(value->type, store->address(), Space::shared, store->align(), Access::ordered));
    const Scalar bits = integer_of_size(value->type.bits());
    Value differs = b_.boolean(false);
    for (unsigned i = 0; i < held.size(); ++i) {
      differs = b_.ior(differs, b_.ine(b_.bitcast(bits, held[i]), b_.bitcast(bits, b_.extract(value, i))));
    }
    return differs;
  }

  void track_write(const Accessor& me, Value offset) {
    Value written = recall(me, offset, +kWrite);
    if (reads(me.access)) check_initialized(me, offset, written);
    Value is_suspect = is_concurrent(me, written);
    for (const Slot slot : {kFirstRead, kOtherRead})
      is_suspect = b_.ior(is_suspect, is_concurrent(me, recall(me, offset, +slot)));
    b_.if_then(is_suspect, [&] {
      // Many invocations may set one flag: with equal values, their order doesn't matter.
      Value repeats =
          me.access->op == Op::store ? b_.inot(differs_from_memory(me.access)) : b_.boolean(false);
      const auto check = [&](Value slot) {
        check_order(me, offset, slot, b_.iand(repeats, b_.ieq(slot, +kWrite)));
      };
      b_.for_range(0, +kSlotCount, 1, check, Unroll::never);
    });
    remember(me, offset, kWrite, b_.boolean(true));
  }

  // Lanes that store to one place at once all see the old shadow, but only one's value stays.
  void check_for_rival(const Accessor& me) {
    checker_.after(me.access);
    Value offset = me.access->arg(Role::offset);
    if_happens(me, me.access->address(), [&] {
      b_.if_then(differs_from_memory(me.access), [&] {
        report_race(me, b_.boolean(true), offset, recall(me, offset, +kWrite),
                    recall(me, offset, kWrite + kSlotCount));
      });
    });
  }

  Checker& checker_;
  Builder& b_;
  std::map<int64_t, Shadow> shadows_;
  bool has_phases_ = false;
  bool may_hand_over_ = false;
  Word epoch_, phase_;
  // Each holds the last epoch in which that happened.
  Word fenced_in_, polled_in_, acquired_in_, released_in_;
};

}  // namespace

void check_shared_accesses(Checker& checker) { RaceDetector(checker).run(); }

}  // namespace tessera::checks
