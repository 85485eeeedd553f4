// Merges neighbouring loads, and neighbouring stores, into wide aligned ones.
#include <algorithm>
#include <bit>

#include "compiler/analysis/value_ranges.h"
#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// What a buffer's address is a multiple of.
constexpr uint32_t kBufferAlignment = 16;
// Bounds the search for a group.
constexpr size_t kMaxOpenGroups = 32;

Type data_type(const Instr* access) {
  return access->op == Op::load ? access->type : access->arg(Role::value)->type;
}

struct Member {
  Instr* access;
  int64_t start;
  uint32_t order;

  int64_t end() const { return start + data_type(access).bytes(); }
};

// Accesses that differ only in a constant added to `root`, with nothing between them that they could not
// pass.
struct Group {
  Value root;
  std::vector<Member> members;

  const Instr* first() const { return members.front().access; }
};

class Combiner {
 public:
  // Without `ranges`, accesses need no alignment.
  Combiner(Shader& shader, const analysis::ValueRanges* ranges, FunctionRef<uint32_t(const Instr*)> widest)
      : b_(shader), ranges_(ranges), widest_(widest) {}

  bool run() {
    visit(b_.shader.body());
    return changed_;
  }

 private:
  void visit(Region& region) {
    for (Instr* instr : region) {
      if (can_combine(instr)) {
        add(instr);
      } else if (instr->is(Trait::construct | Trait::jump) || has_effect(instr)) {
        close([](const Group&) { return true; });
      } else if (instr->is(Trait::reads) && !is_timeless(instr)) {
        close([](const Group& group) { return group.first()->op == Op::store; });
      }
      for (Region& inner : instr->regions()) visit(inner);
    }
  }

  // One bounds test for several accesses would fail all of them for one.
  bool can_combine(const Instr* instr) const {
    if ((instr->op != Op::load && instr->op != Op::store) || instr->space() == Space::argument) return false;
    const Type type = data_type(instr);
    return !has_access(instr, Access::ordered) && (!ranges_ || instr->arg(Role::limit)->equals(kNoLimit)) &&
           !type.is_cmat() && type.scalar != Scalar::boolean;
  }

  static bool are_apart(const Instr* a, const Instr* c) {
    if (a->space() != c->space() || is_timeless(a) || is_timeless(c)) return true;
    return a->op == Op::load && c->op == Op::load;
  }

  void add(Instr* access) {
    Value root = access->arg(Role::offset);
    int64_t start = 0;
    if (root->is_constant() || (root->op == Op::iadd && root->arg(1)->is_constant())) {
      start = (root->is_constant() ? root : root->arg(1))->signed_value();
      root = root->is_constant() ? b_.i32(0) : root->arg(0);
    }
    const Member member{access, start, order_++};
    auto shares_root = [&](const Group& group) {
      return group.root == root && group.first()->arg(Role::base) == access->arg(Role::base);
    };
    auto belongs_in = [&](const Group& group) {
      const Instr* first = group.first();
      return shares_root(group) && first->op == access->op && first->space() == access->space() &&
             first->access() == access->access() && first->arg(Role::enable) == access->arg(Role::enable) &&
             first->arg(Role::limit) == access->arg(Role::limit) &&
             data_type(first).bits() == data_type(access).bits();
    };
    // Loads will move up past what precedes them and stores down past what follows. A later load cannot join
    // across a store, whatever that touches; a store waits only for what it may overlap.
    close([&](const Group& group) {
      if (are_apart(group.first(), access)) return false;
      auto overlaps = [&](const Member& other) {
        return other.start < member.end() && member.start < other.end();
      };
      return group.first()->op == Op::load || !shares_root(group) ||
             std::ranges::any_of(group.members, overlaps);
    });
    if (groups_.size() == kMaxOpenGroups) close([](const Group&) { return true; });
    auto group = std::ranges::find_if(groups_, belongs_in);
    if (group == groups_.end()) group = groups_.insert(group, {root});
    group->members.push_back(member);
  }

  void close(FunctionRef<bool(const Group&)> should_close) {
    std::erase_if(groups_, [&](Group& group) {
      if (!should_close(group)) return false;
      if (group.members.size() > 1) combine(group);
      return true;
    });
  }

  // The alignment of base + root + `start`.
  uint32_t alignment(const Group& group, int64_t start) const {
    const Instr* base = group.first()->arg(Role::base);
    const bool is_aligned = base->op == Op::descriptor_read || base->op == Op::variable_base;
    auto lowest_bit = [](uint64_t bits) { return static_cast<uint32_t>(bits & (0 - bits)); };
    uint32_t best = is_aligned ? lowest_bit((*ranges_)[group.root].bits | start | kBufferAlignment) : 1;
    for (const Member& member : group.members) {
      best = std::max(best, lowest_bit((start - member.start) | member.access->align()));
    }
    return best;
  }

  void combine(Group& group) {
    std::vector<Member>& members = group.members;
    std::stable_sort(members.begin(), members.end(), [](Member a, Member c) { return a.start < c.start; });
    for (size_t first = 0; first < members.size();) {
      uint32_t room = widest_(members[first].access);
      if (ranges_) room = std::min(room, alignment(group, members[first].start));
      size_t count = 1;
      int64_t end = members[first].end();
      // A load may also lie within another, as a vector's component does.
      const bool may_overlap = ranges_ && members[first].access->op == Op::load;
      for (size_t last = first + 1; last < members.size(); ++last) {
        if (members[last].start > end || (members[last].start < end && !may_overlap)) break;
        end = std::max(end, members[last].end());
        const auto bytes = static_cast<uint64_t>(end - members[first].start);
        if (bytes > room) break;
        if (!ranges_ || std::has_single_bit(bytes)) count = last - first + 1;
      }
      if (count > 1) merge(group.root, std::span(members).subspan(first, count));
      first += count;
    }
  }

  void merge(Value root, std::span<const Member> members) {
    const Instr* model = members.front().access;
    const bool loads = model->op == Op::load;
    const auto [earliest, latest] = std::ranges::minmax(members, {}, &Member::order);
    b_.stand_in_for(loads ? earliest.access : latest.access);
    const auto bytes =
        static_cast<uint32_t>(std::ranges::max(members, {}, &Member::end).end() - members.front().start);
    const Scalar element = data_type(model).scalar;
    Address address = model->address();
    address.offset = b_.iadd(root, members.front().start);
    if (address.base->op == Op::variable_base) {
      uint32_t& required = b_.shader.variables[address.base->variable()].align;
      required = std::max(required, bytes);
    }

    const uint32_t align = ranges_ ? bytes : model->align();
    const Access access = ranges_ ? model->access() : model->access() | Access::piecewise;
    Values parts;
    if (loads) {
      parts = b_.components(
          b_.load(Type(element, bytes / byte_size(element)), address, model->space(), align, access));
    }
    Values replacements;
    for (const Member& member : members) {
      const Type type = data_type(member.access);
      if (loads) {
        const ValueSpan own =
            ValueSpan(parts).subspan((member.start - members.front().start) / byte_size(element), type.rows);
        replacements.push_back(b_.reinterpret(b_.vec(own), type));
      } else {
        for (Value part : b_.components(member.access->arg(Role::value)))
          parts.push_back(b_.bitcast(element, part));
      }
    }
    if (!loads) b_.store(address, b_.vec(parts), model->space(), align, access);
    for (size_t i = 0; i < members.size(); ++i)
      members[i].access->replace_with(loads ? replacements[i] : b_.undef());
    changed_ = true;
  }

  Builder b_;
  const analysis::ValueRanges* ranges_;
  FunctionRef<uint32_t(const Instr*)> widest_;
  std::vector<Group> groups_;
  uint32_t order_ = 0;
  bool changed_ = false;
};

}  // namespace

bool combine_accesses(Shader& shader, const Capabilities& caps) {
  const analysis::ValueRanges ranges(shader);
  return Combiner(shader, &ranges, [&](const Instr*) { return caps.widest_access; }).run();
}

bool combine_unaligned_accesses(Shader& shader, FunctionRef<uint32_t(const Instr*)> widest) {
  return Combiner(shader, nullptr, widest).run();
}

}  // namespace tessera::opt
