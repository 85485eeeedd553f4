// Selects integer arithmetic, on words and on pairs of them.
#include <algorithm>
#include <utility>

#include "compiler/sm90/selector.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

Source minus(const Source& source) {
  return is_immediate(source) ? immediate(-static_cast<uint32_t>(source.bits)) : negated(source);
}

}  // namespace

// The second source is the flexible one, and the first two cannot both be negated.
Source Selector::add(Source a, Source b, Source c) {
  if (is_zero(c) && is_zero(b) && a.modifiers == 0) return a;
  if (should_exchange(a, b) && !is_zero(b)) std::swap(a, b);
  if (is_zero(b) && !is_in(a, kGprs)) std::swap(a, b);
  if (should_exchange(c, b)) std::swap(b, c);
  if ((a.modifiers & b.modifiers & kNegate) != 0) std::swap(a, c);
  return e_.op(Opcode::iadd3, {a, b, c});
}

Source Selector::select_dot(ir::Value instr, const Source& addend) {
  const std::array sources{word(instr->arg(0)), word(instr->arg(1)), addend};
  if (instr->op == Op::dot4_su) return e_.op(Opcode::idp4a, sources, Flag::is_signed);
  return e_.commuted(Opcode::idp4a, sources,
                     instr->op == Op::dot4_ss ? Flag::is_signed | Flag::b_signed : Modifiers());
}

// One instruction for a term and what is added to it, if there is one.
std::optional<Source> Selector::add_to(ir::Value term, const Source& addend) {
  switch (term->op) {
    case Op::imul: return e_.commuted(Opcode::imad, {word(term->arg(0)), word(term->arg(1)), addend});
    case Op::dot4_uu:
    case Op::dot4_ss:
    case Op::dot4_su:
      if (!term->arg(2)->equals(0) || addend.modifiers != 0) return {};
      return select_dot(term, addend);
    case Op::iadd: return add(word(term->arg(0)), word(term->arg(1)), addend);
    case Op::isub: return add(word(term->arg(0)), minus(word(term->arg(1))), addend);
    case Op::ishl:
    case Op::ushr: {
      const ir::Value count = term->arg(1);
      if (!count->is_constant() || count->bits() == 0 || count->bits() >= 32) return {};
      const auto bits = static_cast<uint32_t>(count->bits());
      if (term->op == Op::ishl) return e_.op(Opcode::lea, {word(term->arg(0)), addend, immediate(bits)});
      if (addend.modifiers != 0) return {};
      return e_.op(Opcode::lea_hi, {word(term->arg(0)), addend, immediate(0), immediate(32 - bits)});
    }
    default: return {};
  }
}

Source Selector::select_add(ir::Value instr) {
  const bool subtracts = instr->op == Op::isub;
  const Source a = word(instr->arg(0)), b = subtracts ? minus(word(instr->arg(1))) : word(instr->arg(1));
  // In a chain of sums, each takes its new term.
  for (unsigned side = subtracts ? 1 : 2; side-- > 0;) {
    const ir::Value term = instr->arg(side);
    if (!absorbs(instr, term, term->op)) continue;
    if (const std::optional<Source> sum = add_to(term, side == 0 ? b : a)) return *sum;
  }
  if (subtracts && absorbs(instr, instr->arg(1), Op::imul) && instr->arg(1)->arg(1)->is_constant()) {
    const ir::Value product = instr->arg(1);
    return e_.op(Opcode::imad, {word(product->arg(0)), minus(word(product->arg(1))), a});
  }
  return add(a, b);
}

Source Selector::shift(Op op, const Source& value, const Source& count) {
  if (op == Op::ishl) return e_.op(Opcode::shf, {value, count, immediate(0)}, ShiftType::u32 | Flag::wrap);
  const ShiftType type = op == Op::ishr ? ShiftType::s32 : ShiftType::u32;
  return e_.op(Opcode::shf, {immediate(0), count, value}, type | Flag::right | Flag::high | Flag::wrap);
}

Source Selector::select_extremum(ir::Value instr) {
  const bool is_signed = instr->op == Op::imin || instr->op == Op::imax;
  const bool smaller = instr->op == Op::imin || instr->op == Op::umin;
  Source a = word(instr->arg(0)), b = word(instr->arg(1));
  if (!e_.can_be_uniform() || !is_per_warp(a) || !is_per_warp(b)) {
    return e_.commuted(Opcode::vimnmx, {a, b, truth(smaller)}, Modifiers(Flag::signed_extremum, is_signed));
  }
  const IntCompare wins = smaller ? IntCompare::lt : IntCompare::gt;
  return e_.op(
      Opcode::sel,
      {a, b, e_.op(Opcode::isetp, {a, b, truth(true)}, wins | Modifiers(Flag::is_signed, is_signed))});
}

bool Selector::select_integer(ir::Value instr) {
  if (instr->type == Scalar::i64) return select_wide_integer(instr);
  auto arg = [&](unsigned index) { return word(instr->arg(index)); };
  auto done = [&](const Source& result) {
    define(instr, result);
    return true;
  };
  const Op op = instr->op;
  switch (op) {
    case Op::iadd:
    case Op::isub: return done(select_add(instr));
    case Op::ineg: return done(add(immediate(0), minus(arg(0))));
    case Op::imul: return done(e_.commuted(Opcode::imad, {arg(0), arg(1), immediate(0)}));
    case Op::umul_high:
    case Op::imul_high: {
      const bool is_uniform = e_.can_be_uniform() && is_per_warp(arg(0)) && is_per_warp(arg(1));
      const Source product =
          e_.commuted(is_uniform ? Opcode::imad_wide : Opcode::imad_hi, {arg(0), arg(1), zeros(2)},
                      Modifiers(Flag::is_signed, op == Op::imul_high));
      return done(product.values().back());
    }
    case Op::iabs: return done(e_.op(Opcode::iabs, {arg(0)}));
    case Op::imin:
    case Op::imax:
    case Op::umin:
    case Op::umax: return done(select_extremum(instr));
    case Op::ishl:
    case Op::ushr:
    case Op::ishr: return done(shift(op, arg(0), arg(1)));
    case Op::bit_count: return done(e_.op(Opcode::popc, {arg(0)}));
    case Op::bit_reverse: return done(e_.op(Opcode::brev, {arg(0)}));
    case Op::find_lsb: return done(e_.op(Opcode::flo, {e_.op(Opcode::brev, {arg(0)})}, Flag::as_shift));
    case Op::ufind_msb:
    case Op::ifind_msb:
      return done(e_.op(Opcode::flo, {arg(0)}, Modifiers(Flag::is_signed, op == Op::ifind_msb)));
    case Op::ubitfield_extract:
    case Op::ibitfield_extract: {
      const Source shifted = is_zero(arg(1)) ? arg(0) : shift(Op::ushr, arg(0), arg(1));
      return done(
          e_.op(Opcode::sgxt, {shifted, arg(2)}, Modifiers(Flag::is_signed, op == Op::ibitfield_extract)));
    }
    case Op::dot4_uu:
    case Op::dot4_ss:
    case Op::dot4_su: return done(select_dot(instr, arg(2)));
    default: return false;
  }
}

// IMAD.WIDE, if the value is an extended word times a word.
std::optional<Source> Selector::wide_product(ir::Value value, const Source& addend) {
  const bool scales = value->op == Op::imul || value->op == Op::ishl;
  const ir::Value a = scales ? value->arg(0) : value;
  if ((a->op != Op::u2u && a->op != Op::i2i) || a->arg(0)->type.bits() > 32) return {};
  Source factor = immediate(1);
  if (scales) {
    const ir::Value b = value->arg(1);
    if (b->is_constant()) {
      const uint64_t scale = value->op == Op::imul ? b->bits() : uint64_t{1} << b->bits() % 64;
      if (scale > INT32_MAX) return {};
      factor = immediate(static_cast<uint32_t>(scale));
    } else if (value->op == Op::imul && b->op == a->op && b->arg(0)->type.bits() <= 32) {
      factor = words(b)[0];
    } else {
      return {};
    }
  }
  return e_.commuted(Opcode::imad_wide, {words(a)[0], factor, addend},
                     Modifiers(Flag::is_signed, a->op == Op::i2i));
}

void Selector::select_wide_add(ir::Value instr) {
  std::array<Source, 2> a{immediate(0), immediate(0)}, b;
  const ir::Value last = instr->arg(instr->arg_count() - 1);
  if (instr->op != Op::ineg) std::ranges::copy(words(instr->arg(0)), a.begin());
  std::ranges::copy(words(last), b.begin());
  if (instr->op == Op::iadd) {
    for (unsigned side = 0; side < 2; ++side) {
      const ir::Value term = instr->arg(side);
      if (!absorbs(instr, term, term->op) || instr->arg(1 - side)->is_constant()) continue;
      if (const std::optional<Source> sum = wide_product(term, pair(instr->arg(1 - side))))
        return define(instr, *sum);
    }
  } else {
    // Only a register's negation carries as a subtraction must.
    const bool is_uniform =
        e_.can_be_uniform() && std::ranges::all_of(a, is_per_warp) && std::ranges::all_of(b, is_per_warp);
    for (Source& half : b)
      half = negated(is_immediate(half) ? e_.to_file(half, is_uniform ? kUgprs : kGprs) : half);
  }
  if (should_exchange(a[0], b[0])) std::swap(a, b);
  const backend::Instruction& low = e_.emit(Opcode::iadd3_carry, {a[0], b[0], immediate(0)});
  define(instr, {low.result(0), e_.op(Opcode::iadd3_x, {a[1], b[1], immediate(0), low.result(1)})});
}

void Selector::select_wide_multiply(ir::Value instr) {
  if (const std::optional<Source> product = wide_product(instr, zeros(2))) return define(instr, *product);
  const std::span<Source> a = words(instr->arg(0)), b = words(instr->arg(1));
  const Source low = e_.commuted(Opcode::imad_wide, {a[0], b[0], zeros(2)});
  Source high = word_of(low, 1);
  if (!is_zero(a[1])) high = e_.commuted(Opcode::imad, {a[1], b[0], high});
  if (!is_zero(b[1])) high = e_.commuted(Opcode::imad, {a[0], b[1], high});
  define(instr, {word_of(low, 0), high});
}

// A 32-bit shift that does not wrap gives zeros, or signs, from a count of 32 on.
void Selector::select_wide_shift(ir::Value instr) {
  const std::span<Source> a = words(instr->arg(0));
  const Source count = word(instr->arg(1)), zero = immediate(0);
  if (instr->op == Op::ishl) {
    return define(instr, {e_.op(Opcode::shf, {a[0], count, zero}, ShiftType::u32),
                          e_.op(Opcode::shf, {a[0], count, a[1]}, ShiftType::u64 | Flag::high)});
  }
  const bool is_signed = instr->op == Op::ishr;
  define(instr, {e_.op(Opcode::shf, {a[0], count, a[1]},
                       (is_signed ? ShiftType::s64 : ShiftType::u64) | Flag::right),
                 e_.op(Opcode::shf, {zero, count, a[1]},
                       (is_signed ? ShiftType::s32 : ShiftType::u32) | Flag::right | Flag::high)});
}

bool Selector::select_wide_integer(ir::Value instr) {
  switch (instr->op) {
    case Op::iadd:
    case Op::isub:
    case Op::ineg: select_wide_add(instr); return true;
    case Op::imul: select_wide_multiply(instr); return true;
    case Op::ishl:
    case Op::ushr:
    case Op::ishr: select_wide_shift(instr); return true;
    default: return false;
  }
}

}  // namespace tessera::sm90
