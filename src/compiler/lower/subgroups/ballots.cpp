// Votes, masks and everything else that is arithmetic on the words of a ballot.
#include "compiler/lower/subgroups/rules.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

Values generate(const Subgroup& s, FunctionRef<Value(uint32_t)> word) {
  Values words(s.words());
  for (uint32_t i = 0; i < words.size(); ++i) words[i] = word(i);
  return words;
}

Value padded(Builder& b, Values words) {
  words.resize(4, b.i32(0));
  return b.vec(words);
}

Values all_invocations(const Subgroup& s) { return Values(s.words(), s.b.i32(low_mask(s.size))); }

// A ballot from the shader may have bits past the subgroup's size.
Values words_of(const Subgroup& s, Value ballot) {
  return generate(s, [&](uint32_t i) { return s.b.iand(s.b.extract(ballot, i), low_mask(s.size)); });
}

// The invocations below this one, and perhaps this one too.
Value lower_invocations(const Subgroup& s, uint32_t word, bool inclusive) {
  Builder& b = s.b;
  Value self = b.subgroup_invocation();
  Value bit = s.size > 32 ? b.iand(self, 31) : self;
  Value within = b.inot(b.ishl(inclusive ? -2 : -1, bit));
  if (s.size <= 32) return within;
  Value unless_below = b.select(b.uge(self, 32 * word), within, 0);
  return b.select(b.uge(self, 32 * word + 32), -1, unless_below);
}

Value related(const Subgroup& s, uint32_t word, Relation relation) {
  Builder& b = s.b;
  switch (relation) {
    case Relation::lt: return lower_invocations(s, word, false);
    case Relation::le: return lower_invocations(s, word, true);
    case Relation::ge: return b.inot(lower_invocations(s, word, false));
    case Relation::gt: return b.inot(lower_invocations(s, word, true));
    case Relation::eq: {
      Value self = b.subgroup_invocation();
      if (s.size <= 32) return b.ishl(1, self);
      Value bit = b.ishl(1, b.iand(self, 31));
      return b.select(b.ieq(b.ushr(self, 5), word), bit, 0);
    }
    default: return b.i32(~0U);
  }
}

Value own_cluster(const Subgroup& s, uint32_t word, uint32_t cluster) {
  Builder& b = s.b;
  Value self = b.subgroup_invocation();
  Value within = cluster >= 32 ? b.i32(~0U) : b.ishl(low_mask(cluster), b.iand(self, 32 - cluster));
  if (s.size <= 32) return within;
  const uint32_t unit = cluster >= 32 ? cluster : 32;
  return b.select(b.ieq(b.iand(self, ~(unit - 1)), 32 * word & ~(unit - 1)), within, 0);
}

// `or` adds a word's position to a bit's, and leaves -1 alone.
Value find_bit(Builder& b, ValueSpan words, Op find, Op choose) {
  Value position = b.alu(find, {words[0]});
  for (uint32_t i = 1; i < words.size(); ++i) {
    position = b.alu(choose, {position, b.ior(b.alu(find, {words[i]}), 32 * i)});
  }
  return position;
}

Value lowest_bit(Builder& b, ValueSpan words) { return find_bit(b, words, Op::find_lsb, Op::umin); }

Value bit_at(const Subgroup& s, Value ballot, Value index) {
  Builder& b = s.b;
  Value word = b.extract(ballot, 0);
  for (uint32_t i = 1; i < s.words(); ++i) {
    Value next = b.extract(ballot, i);
    word = b.select(b.uge(index, 32 * i), next, word);
  }
  return b.ine(b.iand(b.ushr(word, s.size > 32 ? b.iand(index, 31) : index), 1), 0);
}

Value vote_equal(Builder& b, Value value) {
  // A NaN equals nothing, not even the first invocation's copy of it.
  b.mode = Mode::keep_specials;
  return b.vote_all(b.alu(is_float(value->type.scalar) ? Op::feq : Op::ieq, {value, b.read_first(value)}));
}

}  // namespace

Values ballot_words(const Subgroup& s, Value condition) {
  if (s.is_full && condition->equals(1)) return all_invocations(s);
  return generate(s, [&](uint32_t i) { return s.b.ballot_word(condition, i); });
}

Values keep_related(const Subgroup& s, Values words, Relation relation, uint32_t cluster) {
  for (uint32_t i = 0; i < words.size(); ++i) {
    words[i] = s.b.iand(words[i], related(s, i, relation));
    if (cluster != 0 && cluster < s.size) words[i] = s.b.iand(words[i], own_cluster(s, i, cluster));
  }
  return words;
}

Value highest_bit(Builder& b, ValueSpan words) { return find_bit(b, words, Op::ufind_msb, Op::imax); }

Value count_bits(Builder& b, ValueSpan words) {
  Value count = b.i32(0);
  for (Value word : words) count = b.iadd(b.bit_count(word), count);
  return count;
}

Value any_bit(Builder& b, ValueSpan words) {
  Value bits = b.i32(0);
  for (Value word : words) bits = b.ior(word, bits);
  return b.ine(bits, 0);
}

Value lower_ballot(const Subgroup& s, const Instr* instr) {
  Builder& b = s.b;
  Value x = instr->arg_count() > 0 ? instr->arg(0) : nullptr;
  auto active = [&] { return ballot_words(s, b.boolean(true)); };
  switch (instr->op) {
    case Op::subgroup_count: return b.i32(divide_up(b.shader.invocations(), b.shader.subgroup_size));
    case Op::first_invocation: return lowest_bit(b, active());
    case Op::last_invocation: return highest_bit(b, active());
    case Op::active_count: return count_bits(b, active());
    case Op::elect: {
      Value first = s.is_full ? b.i32(0) : b.first_invocation();
      return b.ieq(b.subgroup_invocation(), first);
    }
    case Op::vote_any: return any_bit(b, ballot_words(s, x));
    // Counting dissenters keeps inactive invocations out of the vote.
    case Op::vote_all: return b.inot(b.vote_any(b.inot(x)));
    case Op::vote_equal: return vote_equal(b, x);
    case Op::quad_any: return any_bit(b, keep_related(s, ballot_words(s, x), Relation::all, 4));
    case Op::quad_all: return b.inot(b.quad_any(b.inot(x)));
    case Op::ballot: return padded(b, ballot_words(s, x));
    case Op::inverse_ballot: return b.ballot_bit(x, b.subgroup_invocation());
    case Op::ballot_bit: return bit_at(s, x, instr->arg(1));
    case Op::ballot_count: return count_bits(b, keep_related(s, words_of(s, x), instr->relation()));
    case Op::ballot_find_lsb: return lowest_bit(b, words_of(s, x));
    case Op::ballot_find_msb: return highest_bit(b, words_of(s, x));
    case Op::subgroup_mask: return padded(b, keep_related(s, all_invocations(s), instr->relation()));
    default: return nullptr;
  }
}

}  // namespace tessera::lower
