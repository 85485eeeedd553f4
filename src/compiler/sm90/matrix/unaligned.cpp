#include "compiler/sm90/matrix/unaligned.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/opt/effects.h"
#include "compiler/sm90/matrix/tile.h"
#include "util/bits.h"

namespace tessera::sm90 {

using ir::Instr;
using ir::Op;
using ir::Value;
using ir::Values;

UnalignedLoad::UnalignedLoad(ir::Builder& b, const ir::Address& address, Value bytes, uint32_t most_bytes,
                             uint32_t align, ir::Access access)
    : word_count_(divide_up(most_bytes, 4)), align_(std::min(align, kChunkBytes)) {
  Value start = b.iadd(address.base, b.u2u(Scalar::i64, address.offset));
  skipped_ = align_ == kChunkBytes ? b.i32(0) : b.umod(b.u2u(Scalar::i32, start), kChunkBytes);
  ir::Address chunk{b.iand(start, ~uint64_t{kChunkBytes - 1}), b.i32(0), address.limit, address.enable};
  for (uint32_t at = 0; at < most_bytes + kChunkBytes - align_; at += kChunkBytes) {
    const bool is_always_needed = at == 0 || (bytes->is_constant() && at < bytes->bits());
    if (!is_always_needed) chunk.enable = b.iand(address.enable, b.ilt(at, b.iadd(skipped_, bytes)));
    for (Value word :
         b.components(b.load({Scalar::i32, 4}, b.advance(chunk, at), ir::Space::global, kChunkBytes, access)))
      chunks_.push_back(word);
  }
}

Values UnalignedLoad::words(ir::Builder& b) const {
  Values words = chunks_;
  words.resize(word_count_ + 4, b.undef(Scalar::i32));
  for (uint32_t distance = 2; distance > 0 && 4 * distance >= align_; distance /= 2) {
    Value skips = b.ine(b.iand(skipped_, 4 * distance), 0);
    for (uint32_t i = 0; i < word_count_ + distance; ++i)
      words[i] = b.select(skips, words[i + distance], words[i]);
  }
  if (align_ < 4) {
    Value selector = b.iadd(b.imul(b.umod(skipped_, 4), 0x1111), 0x3210);
    for (uint32_t i = 0; i < word_count_; ++i) words[i] = b.sm90_permute(words[i], selector, words[i + 1]);
  }
  words.resize(word_count_);
  return words;
}

namespace {

// A load at a constant distance from the others of its group.
struct Member {
  Instr* load;
  int64_t start;
  uint32_t order;

  int64_t end() const { return start + load->type.bytes(); }
};

class Widener {
 public:
  explicit Widener(ir::Shader& shader) : b_(shader) {}

  bool visit(const ir::Region& region) {
    for (Instr* instr : region) {
      if (is_narrow_load(instr)) add(instr);
      if (instr->is(ir::Trait::construct | ir::Trait::jump) ||
          (opt::has_effect(instr) && instr->op != Op::sm90_prefetch))
        flush();
      for (const ir::Region& inner : instr->regions()) visit(inner);
    }
    return changed_;
  }

 private:
  static bool is_narrow_load(const Instr* instr) {
    return instr->op == Op::load && instr->space() == ir::Space::global && instr->type.bits() <= 32 &&
           instr->align() < kChunkBytes && instr->arg(ir::Role::limit)->equals(ir::kNoLimit) &&
           !opt::has_access(instr, ir::Access::ordered | ir::Access::coherent);
  }

  void add(Instr* load) {
    const ir::Address address = load->address();
    const bool is_sum = address.offset->op == Op::iadd && address.offset->arg(1)->is_constant();
    const Instr* root = is_sum ? address.offset->arg(0) : address.offset;
    groups_[{address.base->id, root->id, address.enable->id}].push_back(
        {load, is_sum ? address.offset->arg(1)->signed_value() : 0, order_++});
  }

  // A gap as long as a chunk might be unmapped memory.
  void flush() {
    for (auto& [key, members] : groups_) {
      std::ranges::sort(members, {}, &Member::start);
      for (size_t first = 0, last = 0; first < members.size(); first = last) {
        int64_t end = members[first].end();
        for (; last < members.size() && members[last].start < end + kChunkBytes; ++last)
          end = std::max(end, members[last].end());
        widen(std::span(members).subspan(first, last - first), end - members[first].start);
      }
    }
    groups_.clear();
  }

  void widen(std::span<const Member> members, uint32_t bytes) {
    const Member& lowest = members[0];
    const uint32_t chunks = divide_up(bytes + kChunkBytes - lowest.load->align(), kChunkBytes);
    if (members.size() <= chunks + 1) return;
    const Member& earliest = *std::ranges::min_element(members, {}, &Member::order);
    b_.stand_in_for(earliest.load);
    const ir::Address address = b_.advance(earliest.load->address(), lowest.start - earliest.start);
    const Values words =
        UnalignedLoad(b_, address, b_.i32(bytes), bytes, lowest.load->align(), ir::Access::none).words(b_);
    Values loaded;
    for (const Member& member : members)
      loaded.push_back(cut(words, member.start - lowest.start, member.load->type));
    for (size_t i = 0; i < members.size(); ++i) members[i].load->replace_with(loaded[i]);
    changed_ = true;
  }

  Value cut(const Values& words, uint32_t byte, ir::Type type) {
    Values components;
    for (uint32_t bit = 8 * byte; components.size() < type.rows; bit += type.bits()) {
      Value word = b_.ushr(words[bit / 32], bit % 32);
      if (bit % 32 + type.bits() > 32) word = b_.ior(word, b_.ishl(words[bit / 32 + 1], 32 - bit % 32));
      components.push_back(b_.bitcast(type.scalar, b_.u2u(ir::integer_of_size(type.bits()), word)));
    }
    return b_.vec(components);
  }

  ir::Builder b_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, std::vector<Member>> groups_;
  uint32_t order_ = 0;
  bool changed_ = false;
};

}  // namespace

bool widen_loads(ir::Shader& shader) { return Widener(shader).visit(shader.body()); }

}  // namespace tessera::sm90
