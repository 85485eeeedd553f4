// How values lie in words, and the operations that only move bytes, which become one PRMT or nothing.
#include <algorithm>

#include "compiler/sm90/selector.h"
#include "compiler/sm90/truth_table.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

// How far byte movement is followed through operands.
constexpr unsigned kMaxDepth = 5;

bool is_same(const Source& a, const Source& b) {
  return a.kind == b.kind && (a.is_value() ? a.value == b.value : a.bits == b.bits);
}

bool is_whole_bytes(uint64_t mask) {
  for (; mask != 0; mask >>= 8) {
    if ((mask & 0xff) != 0 && (mask & 0xff) != 0xff) return false;
  }
  return true;
}

}  // namespace

unsigned Selector::word_count(ir::Type type) { return divide_up(type.bytes(), 4); }

void Selector::define(ir::Value value, Sources words, unsigned byte) {
  const std::span<Source> kept = arena_.array<Source>(words.size());
  std::ranges::copy(words, kept.begin());
  selected_[value] = {kept, static_cast<uint8_t>(byte)};
}

void Selector::define(ir::Value value, const Source& tuple) {
  const std::span<Source> kept = arena_.array<Source>(tuple.width);
  for (unsigned i = 0; i < kept.size(); ++i) kept[i] = tuple.width == 1 ? tuple : word_of(tuple, i);
  selected_[value] = {kept};
}

Selector::Selected Selector::selected(ir::Value value) {
  if (selected_[value].words.empty()) {
    assert(value->is_constant() || value->is_undef());
    const uint64_t bits = value->is_constant() ? value->bits() : 0;
    const std::span<Source> words = arena_.array<Source>(word_count(value->type));
    for (unsigned i = 0; i < words.size(); ++i) {
      words[i] = value->type.scalar == Scalar::boolean
                     ? truth(bits != 0)
                     : immediate(static_cast<uint32_t>(bits >> 32 * (i % 2)));
    }
    selected_[value] = {words, 0, true};
  }
  return selected_[value];
}

Source Selector::word(ir::Value value) {
  const Selected place = selected(value);
  return place.byte == 0 ? place.words[0] : shift(Op::ushr, place.words[0], immediate(8 * place.byte));
}

Source Selector::operand(ir::Value value) {
  const std::span<Source> all = words(value);
  if (all.size() == 1) return word(value);
  if (std::ranges::all_of(all, is_zero)) return zeros(all.size());
  const bool is_uniform =
      e_.can_be_uniform() && std::ranges::all_of(all, is_per_warp) && !std::ranges::all_of(all, is_immediate);
  return e_.tuple(all, is_uniform ? kUgprs : kGprs);
}

// What the uniform datapath computes stays there, unless its user goes there too.
bool Selector::absorbs(const ir::Instr* user, ir::Value value, Op op) {
  if (value->op != op || uses_[value] != 1 || value->parent != user->parent) return false;
  return !is_per_warp(words(value)[0]) ||
         std::ranges::all_of(user->args(), [&](ir::Value arg) { return is_per_warp(words(arg)[0]); });
}

Selector::Bytes Selector::bytes_of(ir::Value value, unsigned depth) {
  if (depth < kMaxDepth) {
    if (const std::optional<Bytes> moved = moved_bytes(value, depth + 1)) return *moved;
  }
  const Selected place = selected(value);
  Bytes bytes;
  for (unsigned i = 0; i < std::min(4U, value->type.bytes()) && !value->is_undef(); ++i) {
    bytes[i] = {place.words[0], static_cast<uint8_t>(place.byte + i)};
  }
  return bytes;
}

// The lowest word of a u2u or an i2i.
Selector::Bytes Selector::extended_bytes(ir::Value value, unsigned depth) {
  Bytes bytes = bytes_of(value->arg(0), depth);
  const unsigned size = std::min(4U, value->arg(0)->type.bytes());
  const Byte sign{bytes[size - 1].word, static_cast<uint8_t>(bytes[size - 1].index | Byte::kSign)};
  std::fill(bytes.begin() + size, bytes.end(), value->op == Op::i2i ? sign : Byte{immediate(0)});
  return bytes;
}

// Empty if the instruction does more than move and clear whole bytes.
std::optional<Selector::Bytes> Selector::moved_bytes(ir::Value value, unsigned depth) {
  const Byte zero{immediate(0)};
  if (!value->is(ir::Trait::alu) || !value->type.is_scalar() || value->type.bits() > 32) return {};
  if (value->op == Op::bitcast) return bytes_of(value->arg(0), depth);
  if (value->op == Op::u2u || value->op == Op::i2i) return extended_bytes(value, depth);
  if (value->type != Scalar::i32 || value->arg_count() != 2) return {};
  const ir::Value b = value->arg(1);
  if (value->op == Op::ior) {
    Bytes bytes = bytes_of(value->arg(0), depth);
    if (std::ranges::none_of(bytes, &Byte::is_zero)) return {};
    const Bytes others = bytes_of(b, depth);
    for (unsigned i = 0; i < 4; ++i) {
      if (!bytes[i].is_zero() && !others[i].is_zero()) return {};
      if (bytes[i].is_zero()) bytes[i] = others[i];
    }
    return bytes;
  }
  const bool shifts =
      (value->op == Op::ishl || value->op == Op::ushr) && b->is_constant() && b->bits() % 8 == 0;
  const bool masks = value->op == Op::iand && b->is_constant() && is_whole_bytes(b->bits());
  if (!shifts && !masks) return {};
  const Bytes from = bytes_of(value->arg(0), depth);
  Bytes bytes;
  for (unsigned i = 0; i < 4; ++i) {
    const uint64_t at = masks ? i : value->op == Op::ishl ? i - b->bits() / 8 : i + b->bits() / 8;
    bytes[i] = at >= 4 || (masks && (b->bits() >> 8 * i & 1) == 0) ? zero : from[at];
  }
  return bytes;
}

Source Selector::gather(const Bytes& wanted) {
  // Constant bytes share one immediate.
  Bytes bytes = wanted;
  uint32_t constants = 0;
  for (unsigned i = 0; i < 4; ++i) {
    if (!is_immediate(bytes[i].word)) continue;
    const uint32_t byte = bytes[i].word.bits >> 8 * (bytes[i].index % Byte::kSign) & 0xff;
    constants |= (bytes[i].index < Byte::kSign ? byte : byte >= 0x80 ? 0xff : 0) << 8 * i;
  }

  std::array<Source, 2> inputs{immediate(0), immediate(0)};
  unsigned count = 0;
  uint32_t selector = 0;
  for (unsigned i = 0; i < 4; ++i) {
    Byte& byte = bytes[i];
    if (is_immediate(byte.word)) byte = {immediate(constants), static_cast<uint8_t>(i)};
    unsigned input = 0;
    if (byte.word.kind == Source::Kind::none) {
      byte.index = static_cast<uint8_t>(i);
    } else {
      while (input < count && !is_same(inputs[input], byte.word)) ++input;
      if (input == 2) {
        const Source first = gather({wanted[0], wanted[1], i > 2 ? wanted[2] : Byte{}, {}});
        return gather({Byte{first, 0}, Byte{first, 1}, i > 2 ? Byte{first, 2} : wanted[2], wanted[3]});
      }
      if (input == count) inputs[count++] = byte.word;
    }
    selector |= (4 * input + byte.index) << 4 * i;
  }
  constexpr uint32_t kIdentity = 0x3210;
  return selector == kIdentity ? inputs[0] : e_.op(Opcode::prmt, {inputs[0], immediate(selector), inputs[1]});
}

// A narrow value that already lies together in a word stays where it is.
void Selector::define_bytes(ir::Value value, const Bytes& wanted) {
  const unsigned size = value->type.bytes();
  Bytes bytes;
  bool together = wanted[0].index % size == 0 && wanted[0].index < 4 && wanted[0].word.is_value() &&
                  value->type.is_scalar();
  for (unsigned i = 0; i < size; ++i) {
    bytes[i] = wanted[i];
    together &= is_same(wanted[i].word, wanted[0].word) && wanted[i].index == wanted[0].index + i;
  }
  if (together) return define(value, {wanted[0].word}, wanted[0].index);
  define(value, gather(bytes));
}

void Selector::select_vector(ir::Value instr) {
  const unsigned size = ir::byte_size(instr->type.scalar), count = instr->arg_count();
  std::vector<Source> result;
  if (size >= 4) {
    for (ir::Value arg : instr->args()) std::ranges::copy(words(arg), std::back_inserter(result));
    return define(instr, result);
  }
  for (unsigned i = 0; i < count;) {
    Bytes bytes;
    for (unsigned at = 0; at < 4 && i < count;) {
      const bool fits_pair = at + 2 * size <= 4 && i + 1 < count;
      if (const auto packed = fits_pair ? pack_conversions(instr->arg(i), instr->arg(i + 1)) : std::nullopt) {
        for (uint8_t index = 0; index < 2 * size; ++index) bytes[at++] = {*packed, index};
        i += 2;
      } else {
        std::copy_n(bytes_of(instr->arg(i++)).begin(), size, bytes.begin() + at);
        at += size;
      }
    }
    result.push_back(gather(bytes));
  }
  define(instr, result);
}

void Selector::select_extract(ir::Value instr) {
  const unsigned at = instr->index() * instr->type.bytes();
  selected_[instr] = {words(instr->arg(0)).subspan(at / 4, word_count(instr->type)),
                      static_cast<uint8_t>(at % 4)};
}

void Selector::select_resize(ir::Value instr) {
  const ir::Value from = instr->arg(0);
  const unsigned size = from->type.bytes();
  const bool is_signed = instr->op == Op::i2i;
  if (instr->type.bytes() <= size) {
    return instr->type.bytes() < 4 ? define_bytes(instr, bytes_of(from))
                                   : define(instr, words(from).first(word_count(instr->type)));
  }
  Source low = words(from)[0];
  if (size < 4 && (is_signed || !selected(from).zero_extended)) low = gather(extended_bytes(instr, 0));
  if (instr->type.bytes() <= 4) return define(instr, low);
  define(instr, {low, is_signed ? shift(Op::ishr, low, immediate(31)) : immediate(0)});
}

void Selector::select_choice(ir::Value instr) {
  const Source condition = word(instr->arg(0));
  const ir::Value yes = instr->arg(1), no = instr->arg(2);
  const unsigned count = word_count(instr->type);
  std::vector<Source> result;
  for (unsigned i = 0; i < count; ++i) {
    const Source a = count == 1 ? word(yes) : words(yes)[i], b = count == 1 ? word(no) : words(no)[i];
    if (instr->type.scalar == Scalar::boolean) {
      result.push_back(e_.logic((kFirst & kSecond) | (~kFirst & kThird), {condition, a, b}));
    } else if (is_same(a, b)) {
      result.push_back(a);
    } else {
      result.push_back(should_exchange(a, b) ? e_.op(Opcode::sel, {b, a, negated(condition)})
                                             : e_.op(Opcode::sel, {a, b, condition}));
    }
  }
  define(instr, result);
}

}  // namespace tessera::sm90
