// Element layouts from a profile's data, and the legal but hostile choices of the scrambled profile.
#include "compiler/lower/emulation.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "compiler/ir/walk.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

cmat::Digits as_digits(const std::vector<LayoutBit>& bits) {
  cmat::Digits digits;
  for (const LayoutBit bit : bits) cmat::append(digits, {2, bit.row_step, bit.column_step});
  return digits;
}

cmat::Layout find_layout(const Emulation& emulation, Type type, uint32_t invocations) {
  for (const MatrixLayout& given : emulation.layouts) {
    const cmat::Layout layout{as_digits(given.invocation), as_digits(given.element)};
    if (type.scope == Scope::subgroup && given.use == static_cast<uint8_t>(type.use) &&
        given.element_bits == type.bits() && count(layout.invocation) == invocations &&
        type.rows % layout.rows() == 0 && type.columns % layout.columns() == 0) {
      return layout.repeated_to(type.rows, type.columns);
    }
  }
  return cmat::linear_layout(type, invocations);
}

// Splits off the factors of two.
cmat::Digits split(const cmat::Digits& digits) {
  cmat::Digits parts;
  for (cmat::Digit digit : digits) {
    for (; digit.count % 2 == 0; digit = {digit.count / 2, digit.row_step * 2, digit.column_step * 2}) {
      parts.push_back({2, digit.row_step, digit.column_step});
    }
    parts.push_back(digit);
  }
  return parts;
}

// Deals the bits of the row and the column out afresh to those of the invocation and the element.
cmat::Layout scramble(const cmat::Layout& layout, uint32_t seed) {
  cmat::Digits invocation = split(layout.invocation), element = split(layout.element);
  std::vector<cmat::Digit*> bits;
  for (cmat::Digits* digits : {&invocation, &element}) {
    for (cmat::Digit& digit : *digits) {
      if (digit.count == 2 && digit.row_step + digit.column_step != 0) bits.push_back(&digit);
    }
  }
  // std::shuffle may differ between libraries, and a seed must replay anywhere.
  std::mt19937 random(seed);
  for (size_t left = bits.size(); left > 1; --left) std::swap(*bits[left - 1], *bits[random() % left]);

  cmat::Layout scrambled;
  for (const cmat::Digit& digit : invocation) cmat::append(scrambled.invocation, digit);
  for (const cmat::Digit& digit : element) cmat::append(scrambled.element, digit);
  return scrambled;
}

// The device runs its subgroups in order, so each plays another's part. A partly filled last one keeps its
// own.
void shuffle_subgroups(Builder& b, uint32_t seed) {
  const uint32_t size = b.shader.subgroup_size, count = b.shader.invocations() / size;
  if (count < 2) return;
  uint32_t step = seed % count;
  while (std::gcd(step, count) != 1) ++step;

  Values uses;
  for_each(b.shader.body(), [&](Instr* instr) {
    if (instr->op == Op::subgroup_id || instr->op == Op::local_invocation_index) uses.push_back(instr);
  });
  Value own = b.subgroup_id();
  // No workgroup keeps subgroup 0 first, which is what missing barriers most often rely on.
  Value shift = b.iadd(b.umod(b.iadd(b.workgroup_id(0), seed >> 8), count - 1), 1);
  Value played = b.select(b.ult(own, count), b.umod(b.iadd(b.imul(own, step), shift), count), own);
  Value index = b.iadd(b.imul(played, size), b.subgroup_invocation());
  for (Instr* use : uses) use->replace_with(use->op == Op::subgroup_id ? played : index);
}

void poison_shared_memory(Builder& b, uint32_t seed) {
  const uint32_t pattern = poison_word(seed);
  bool has_shared = false;
  for (uint32_t variable = 0; variable < b.shader.variables.size(); ++variable) {
    const Variable& shared = b.shader.variables[variable];
    if (shared.space != Space::shared) continue;
    const uint32_t unit = std::gcd(shared.size, 4U);
    const auto poison = [&](Value first) {
      b.store(b.address_of(variable, b.imul(b.iadd(first, b.local_invocation_index()), unit)),
              b.constant(integer_of_size(8 * unit), pattern & low_mask(8 * unit)), Space::shared, unit);
    };
    b.for_range(0, shared.size / unit, b.shader.invocations(), poison, Unroll::never);
    has_shared = true;
  }
  if (has_shared) b.barrier(Scope::workgroup, Orders::shared);
}

Value describe_processor(Builder& b, ProcessorValue value, const Emulation& emulation) {
  switch (value) {
    case ProcessorValue::sm_id: return b.umod(b.workgroup_id(0), emulation.multiprocessors);
    case ProcessorValue::sm_count: return b.i32(emulation.multiprocessors);
    case ProcessorValue::warp_id: return b.umod(b.subgroup_id(), emulation.warps_per_multiprocessor);
    default: return b.i32(emulation.warps_per_multiprocessor);
  }
}

}  // namespace

cmat::LayoutRule emulated_layouts(const Emulation& emulation) {
  return [&emulation](Type type, uint32_t invocations) {
    const cmat::Layout layout = find_layout(emulation, type, invocations);
    return emulation.seed != 0 ? scramble(layout, emulation.seed + static_cast<uint32_t>(type.use)) : layout;
  };
}

bool emulate(Shader& shader, const Emulation& emulation) {
  const bool described = emulation.multiprocessors != 0 && rewrite(shader, [&](Builder& b, Instr* instr) {
                           return instr->op == Op::processor_info
                                      ? describe_processor(b, instr->processor_value(), emulation)
                                      : nullptr;
                         });
  if (emulation.seed == 0) return described;
  Builder b(shader, Cursor::start_of(shader.body()));
  shuffle_subgroups(b, emulation.seed);
  b.cursor = Cursor::start_of(shader.body());
  poison_shared_memory(b, emulation.seed);
  return true;
}

}  // namespace tessera::lower
