// Selects bitwise logic, boolean logic and comparisons.
#include <algorithm>
#include <utility>

#include "compiler/sm90/selector.h"
#include "compiler/sm90/truth_table.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

bool is_logic(const ir::Instr* instr) {
  return instr->op == Op::iand || instr->op == Op::ior || instr->op == Op::ixor || instr->op == Op::inot;
}

bool is_comparison(const ir::Instr* instr) {
  return instr->is(ir::Trait::alu) && instr->type == Scalar::boolean &&
         instr->source_type() != Scalar::boolean;
}

// high << n | low >> (32 - n), which is a rotation if the two are one value.
struct Funnel {
  ir::Value left, right;
};

std::optional<Funnel> as_funnel(const ir::Instr* instr) {
  if (instr->op != Op::ior || instr->type != Scalar::i32) return {};
  Funnel funnel{instr->arg(0), instr->arg(1)};
  if (funnel.left->op != Op::ishl) std::swap(funnel.left, funnel.right);
  if (funnel.left->op != Op::ishl || funnel.right->op != Op::ushr) return {};
  const ir::Instr *up = funnel.left->arg(1), *down = funnel.right->arg(1);
  auto completes = [](const ir::Instr* a, const ir::Instr* b) {
    return a->op == Op::isub && a->arg(0)->equals(32) && a->arg(1) == b;
  };
  const bool adds_up = up->is_constant() && down->is_constant() ? up->bits() + down->bits() == 32
                                                                : completes(up, down) || completes(down, up);
  return adds_up ? std::optional(funnel) : std::nullopt;
}

// Bit 0 of a comparison stands for "less" and bit 2 for "greater".
template <class Compare>
Compare mirrored(Compare compare) {
  const auto bits = static_cast<unsigned>(compare);
  return static_cast<Compare>((bits & ~5U) | (bits & 1) << 2 | (bits >> 2 & 1));
}

}  // namespace

// A function of up to three values.
struct Selector::LogicTree {
  // The table of `value`, where every value that is no leaf is logic on the leaves.
  uint8_t table(ir::Value value) const {
    const auto index = static_cast<size_t>(std::ranges::find(leaves(), value) - leaves().begin());
    if (index < count) return kInputs[index];
    const uint8_t a = table(value->arg(0));
    if (value->op == Op::inot) return ~a;
    const uint8_t b = table(value->arg(1));
    return value->op == Op::iand ? a & b : value->op == Op::ior ? a | b : a ^ b;
  }

  // Replaces a leaf with its operands, if there is room.
  bool expand(unsigned index) {
    LogicTree next = *this;
    next.values[index] = next.values[--next.count];
    for (ir::Value arg : values[index]->args()) {
      if (std::ranges::find(next.leaves(), arg) != next.leaves().end()) continue;
      if (next.count == next.values.size()) return false;
      next.values[next.count++] = arg;
    }
    *this = next;
    return true;
  }

  std::span<const ir::Value> leaves() const { return {values.data(), count}; }

  std::array<ir::Value, 3> values{};
  unsigned count = 1;
};

Selector::LogicTree Selector::logic_tree(ir::Value instr) {
  constexpr unsigned kMaxOperations = 6;
  LogicTree tree{{instr}};
  tree.expand(0);
  for (unsigned index = 0, operations = 1; index < tree.count && operations < kMaxOperations;) {
    const ir::Value leaf = tree.values[index];
    if (is_logic(leaf) && !as_funnel(leaf) && (leaf->op == Op::inot || absorbs(instr, leaf, leaf->op)) &&
        tree.expand(index)) {
      ++operations;
    } else {
      ++index;
    }
  }
  return tree;
}

void Selector::select_logic(ir::Value instr) {
  if (instr->type == Scalar::boolean) {
    if (instr->op == Op::inot) return define(instr, negated(word(instr->arg(0))));
    // A comparison combines its result with a predicate for free.
    for (unsigned side = 2; side-- > 0 && instr->op != Op::ixor;) {
      const ir::Value arg = instr->arg(side);
      if (!is_comparison(arg) || !absorbs(instr, arg, arg->op)) continue;
      return define(instr, compare(arg, instr->op == Op::iand ? Combine::all : Combine::any,
                                   word(instr->arg(1 - side))));
    }
  } else if (const std::optional<Funnel> funnel = as_funnel(instr)) {
    // The count that is not a difference needs no instruction.
    const bool right =
        funnel->left->arg(1)->op == Op::isub && funnel->left->arg(1)->arg(1) == funnel->right->arg(1);
    const Source count = word((right ? funnel->right : funnel->left)->arg(1));
    return define(instr, e_.op(Opcode::shf, {word(funnel->right->arg(0)), count, word(funnel->left->arg(0))},
                               ShiftType::u32 | Flag::wrap | (right ? Flag::right : Flag::high)));
  } else if (instr->op == Op::ior || instr->arg(0)->op == Op::ushr || instr->arg(0)->op == Op::ishl) {
    if (const std::optional<Bytes> bytes = moved_bytes(instr, 1)) return define(instr, gather(*bytes));
  }

  const LogicTree tree = logic_tree(instr);
  std::array<Source, 2> result;
  for (unsigned i = 0; i < word_count(instr->type); ++i) {
    std::array<Source, 3> inputs;
    for (unsigned leaf = 0; leaf < tree.count; ++leaf) inputs[leaf] = words(tree.values[leaf])[i];
    result[i] = e_.logic(tree.table(instr), std::span(inputs.data(), tree.count));
  }
  define(instr, std::span(result.data(), word_count(instr->type)));
}

Source Selector::compare(ir::Value comparison, Combine combine, const Source& other) {
  const Scalar type = comparison->source_type().scalar;
  if (ir::is_float(type)) return compare_floats(comparison, combine, other);
  if (type != Scalar::boolean) return compare_integers(comparison, combine, other);
  const uint8_t differ = kFirst ^ kSecond;
  return e_.logic(comparison->op == Op::ine ? differ : ~differ,
                  {word(comparison->arg(0)), word(comparison->arg(1))});
}

Source Selector::compare_integers(ir::Value comparison, Modifiers combine, const Source& other) {
  const Op op = comparison->op;
  const ir::Value first = comparison->arg(0), second = comparison->arg(1);
  const bool tests_bits = (op == Op::ieq || op == Op::ine) && second->equals(0) && is_truth(other, true) &&
                          combine == Combine::all && first->type == Scalar::i32 &&
                          absorbs(comparison, first, Op::iand) && is_in(word(first), kGprs);
  if (tests_bits) {
    const Source any = e_.logic_test(kFirst & kSecond, {word(first->arg(0)), word(first->arg(1))});
    return op == Op::ine ? any : negated(any);
  }

  IntCompare relation = op == Op::ieq                    ? IntCompare::eq
                        : op == Op::ine                  ? IntCompare::ne
                        : op == Op::ilt || op == Op::ult ? IntCompare::lt
                                                         : IntCompare::ge;
  const Modifiers sign(Flag::is_signed, op == Op::ilt || op == Op::ige);
  std::span<Source> a = words(first), b = words(second);
  if (should_exchange(a[0], b[0])) {
    std::swap(a, b);
    relation = mirrored(relation);
  }
  if (a.size() == 1) return e_.op(Opcode::isetp, {a[0], b[0], other}, relation | sign | combine);
  const Source low = e_.op(Opcode::isetp, {a[0], b[0], truth(true)}, relation);
  return e_.op(Opcode::isetp_ex, {a[1], b[1], other, low}, relation | sign | combine);
}

Source Selector::compare_floats(ir::Value comparison, Combine combine, const Source& other) {
  const Op op = comparison->op;
  FloatCompare relation = op == Op::feq    ? FloatCompare::eq
                          : op == Op::fneu ? FloatCompare::neu
                          : op == Op::flt  ? FloatCompare::lt
                                           : FloatCompare::ge;
  Source a = float_source(comparison->arg(0)), b = float_source(comparison->arg(1));
  if (should_exchange(a, b)) {
    std::swap(a, b);
    relation = mirrored(relation);
  }
  switch (comparison->source_type().scalar) {
    case Scalar::f16:
      return e_.op(Opcode::hsetp2, {a, b, other}, relation | static_cast<HalfCombine>(combine));
    case Scalar::f32: return e_.op(Opcode::fsetp, {a, b, other}, relation | combine);
    default: return e_.op(Opcode::dsetp, {a, b, other}, relation | combine);
  }
}

}  // namespace tessera::sm90
