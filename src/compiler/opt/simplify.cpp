// Constant folding, algebraic rules and common subexpressions. Operands come before their users, so one
// walk carries each simplification as far as it goes.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/algebraic.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

constexpr Mode kFloatModes = Mode::exact | Mode::keep_specials;

// The values computed so far in the open regions. Two instructions merge only within one epoch.
class AvailableValues {
 public:
  explicit AvailableValues(uint32_t expected)
      : entries_(std::bit_ceil(std::clamp(expected / 2, 64U, 8192U))) {}

  void enter_region() {
    stack_.push_back(static_cast<uint32_t>(is_open_.size()));
    is_open_.push_back(1);
  }
  void leave_region() {
    is_open_[stack_.back()] = 0;
    stack_.pop_back();
  }

  // An earlier equal of `instr`, or null, after which `instr` is available.
  Value find_or_add(Instr* instr, uint32_t epoch) {
    if (count_ * 2 > entries_.size()) grow();
    const Entry wanted{instr, hash(instr, epoch), epoch, stack_.back()};
    for (size_t index = wanted.hash;; ++index) {
      Entry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.instr != nullptr && (entry.hash != wanted.hash || entry.epoch != epoch)) continue;
      if (entry.instr != nullptr && !are_equal(entry.instr, instr)) continue;
      if (entry.instr != nullptr && is_open_[entry.region] != 0) return entry.instr;
      count_ += entry.instr == nullptr ? 1 : 0;
      entry = wanted;
      return nullptr;
    }
  }

 private:
  struct Entry {
    Instr* instr;
    uint32_t hash;
    uint32_t epoch;
    uint32_t region;
  };

  static uint32_t hash(const Instr* instr, uint32_t epoch) {
    uint64_t state = static_cast<uint64_t>(instr->op) | uint64_t{epoch} << 32;
    auto mix = [&](uint64_t word) { state = (std::rotl(state, 26) ^ word) * 0x9e3779b97f4a7c15; };
    for (size_t i = 0; i < info(instr->op).attributes.size(); ++i) mix(instr->slots[i]);
    for (Value arg : instr->args()) mix(arg->id);
    mix(std::bit_cast<uint64_t>(instr->type));
    return static_cast<uint32_t>(state >> 32);
  }

  static bool are_equal(const Instr* a, const Instr* b) {
    return a->op == b->op && a->type == b->type && std::ranges::equal(a->slots, b->slots) &&
           std::ranges::equal(a->args(), b->args());
  }

  void grow() {
    count_ = 0;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(entries_.size() * 4))) {
      if (entry.instr == nullptr || is_open_[entry.region] == 0) continue;
      size_t index = entry.hash;
      while (entries_[index & (entries_.size() - 1)].instr != nullptr) ++index;
      entries_[index & (entries_.size() - 1)] = entry;
      ++count_;
    }
  }

  std::vector<Entry> entries_;
  size_t count_ = 0;
  std::vector<uint8_t> is_open_;
  std::vector<uint32_t> stack_;
};

// vec(extract(v, 0), extract(v, 1), ...) is v.
Value reassembled_vector(const Instr* vec) {
  Value whole = vec->arg(0)->op == Op::extract ? vec->arg(0)->arg(0) : nullptr;
  for (unsigned i = 0; i < vec->arg_count(); ++i) {
    const Instr* component = vec->arg(i);
    if (component->op != Op::extract || component->index() != i || component->arg(0) != whole) return nullptr;
  }
  return whole != nullptr && whole->type == vec->type ? whole : nullptr;
}

class Simplifier {
 public:
  Simplifier(Shader& shader, const Capabilities& caps)
      : shader_(shader), caps_(caps), b_(shader), available_(shader.value_count()) {}

  bool run() {
    visit(shader_.body());
    return changed_;
  }

 private:
  void visit(Region& region) {
    available_.enter_region();
    active_epoch_ = ++last_epoch_;
    for (Instr* instr = region.first; instr != nullptr;) {
      Instr* const before = instr->prev;
      Value replacement = instr->is(Trait::construct) ? visit_construct(instr) : simplified(instr);
      if (replacement == nullptr) replacement = earlier_equal(instr);
      if (replacement == nullptr) {
        if (has_effect(instr)) clobber(instr);
        instr = instr->next;
        continue;
      }
      instr->replace_with(replacement);
      changed_ = true;
      instr = before ? before->next : region.first;
    }
    available_.leave_region();
    active_epoch_ = ++last_epoch_;
  }

  Value visit_construct(Instr* instr) {
    const uint32_t outer_epoch = pure_epoch_;
    // A collective has other lanes, so nothing is shared with its surroundings.
    if (instr->op == Op::collective) pure_epoch_ = ++last_epoch_;
    if (instr->op != Op::if_ && instr->op != Op::scope) memory_epochs_.fill(++last_epoch_);
    for (Region& inner : instr->regions()) visit(inner);
    pure_epoch_ = outer_epoch;
    return nullptr;
  }

  Value simplified(Instr* instr) {
    if (instr->is(Trait::alu)) return simplified_alu(instr);
    switch (instr->op) {
      case Op::cmat_copy: return instr->arg(0);
      case Op::vec: return reassembled_vector(instr);
      case Op::extract: {
        Value whole = instr->arg(0);
        return whole->op == Op::vec || whole->is_undef() ? b_.extract(whole, instr->index()) : nullptr;
      }
      case Op::load:
        if (instr->arg(Role::base)->op == Op::constant_base) return table_entry(instr);
        if (!instr->arg(Role::enable)->equals(0) || instr->type.is_cmat()) return nullptr;
        b_.stand_in_for(instr);
        return b_.splat(b_.constant(instr->type.scalar, 0), instr->type.rows);
      case Op::store:
        return instr->arg(Role::enable)->equals(0) || instr->arg(Role::value)->is_undef() ? b_.undef()
                                                                                          : nullptr;
      default: return nullptr;
    }
  }

  // Unrolling makes many indices into constant tables known.
  Value table_entry(Instr* load) {
    const auto [base, offset, limit, enable] = load->address();
    if (!offset->is_constant() || !limit->is_constant() || !enable->equals(1)) return nullptr;
    const uint64_t end = offset->bits() + load->type.bytes();
    if (end > limit->bits() || base->byte_offset() + end > shader_.constant_data.size()) return nullptr;
    const std::byte* entry = &shader_.constant_data[base->byte_offset() + offset->bits()];
    const unsigned size = byte_size(load->type.scalar);
    Values components;
    for (unsigned i = 0; i < load->type.rows; ++i, entry += size) {
      uint64_t bits = 0;
      std::memcpy(&bits, entry, size);
      components.push_back(b_.constant(load->type.scalar, bits));
    }
    b_.stand_in_for(load);
    return b_.vec(components);
  }

  Value simplified_alu(Instr* instr) {
    if (instr->is(Trait::commutative)) {
      Value first = instr->arg(0), second = instr->arg(1);
      if (std::pair(first->is_constant(), first->id) > std::pair(second->is_constant(), second->id)) {
        instr->set_arg(0, second);
        instr->set_arg(1, first);
      }
    }
    if (Value folded = fold(shader_, instr->op, instr->type, instr->args(), instr->mode)) return folded;
    if (!instr->type.is_scalar() && !instr->type.is_cmat()) return nullptr;
    b_.stand_in_for(instr);
    Instr* const before = instr->prev;
    Value replacement = apply_algebraic_rules(b_, instr);
    for (const Instr* added = instr->prev; added != before; added = added->prev) {
      if (caps_.has(added) || !caps_.has(instr)) continue;
      while (instr->prev != before) instr->prev->remove();
      return nullptr;
    }
    return replacement;
  }

  Value earlier_equal(Instr* instr) {
    uint32_t epoch = pure_epoch_;
    if (!is_timeless(instr)) {
      // Loading a matrix again can be cheaper than holding it in registers.
      const bool can_merge = is_load(instr) || (instr->op == Op::cmat_load && !caps_.has_matrix_registers);
      if (!can_merge || has_access(instr, Access::ordered | Access::coherent)) return nullptr;
      epoch = memory_epochs_[static_cast<unsigned>(instr->space())];
    } else if (instr->is(Trait::convergent)) {
      epoch = active_epoch_;
    }
    Value earlier = available_.find_or_add(instr, epoch);
    // It serves both from now on, so it takes the stricter mode.
    if (earlier)
      earlier->mode = ((earlier->mode | instr->mode) & kFloatModes) | (earlier->mode & instr->mode);
    return earlier;
  }

  void clobber(const Instr* instr) {
    if (instr->op == Op::store || instr->op == Op::store_lanes) {
      memory_epochs_[static_cast<unsigned>(instr->space())] = ++last_epoch_;
    } else {
      memory_epochs_.fill(++last_epoch_);
    }
  }

  Shader& shader_;
  const Capabilities& caps_;
  Builder b_;
  AvailableValues available_;
  bool changed_ = false;
  uint32_t last_epoch_ = 0;
  uint32_t pure_epoch_ = 0;
  // Ends when the set of active invocations may change.
  uint32_t active_epoch_ = 0;
  // For each Space; ends when it may be written.
  std::array<uint32_t, 8> memory_epochs_{};
};

}  // namespace

bool simplify(Shader& shader, const Capabilities& caps) { return Simplifier(shader, caps).run(); }

}  // namespace tessera::opt
