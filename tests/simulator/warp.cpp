// Reads and writes operands, and checks accesses to memory.
#include "simulator/warp.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "util/text.h"

namespace tessera::simulator {
namespace {

using sm90::Kind;
using sm90::Operand;
using sm90::Select;
using sm90::Style;

constexpr uint64_t kWindowMask = 0xffffff;

[[noreturn]] void bad_access(const char* problem, const char* space, uint64_t address, unsigned size) {
  char text[24];
  std::snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(address));
  throw Fault(concat(problem, " access of ", size, " bytes of ", space, " memory at ", text));
}

std::byte* within(const char* space, std::span<std::byte> memory, uint64_t start, uint64_t address,
                  unsigned size) {
  if (address % size != 0) bad_access("misaligned", space, address, size);
  if (address < start || address - start + size > memory.size())
    bad_access("out-of-range", space, address, size);
  return memory.data() + (address - start);
}

uint64_t modify(const Operand& operand, Style style, uint64_t value) {
  if (operand.select == Select::low_twice) value = (value & 0xffff) * 0x10001;
  if (operand.select == Select::high_twice || operand.select == Select::high) value = (value >> 16) * 0x10001;
  if (style == Style::inverted) return operand.negate ? value ^ UINT32_MAX : value;
  if (style == Style::plain && !operand.absolute) return operand.negate ? (value ^ UINT32_MAX) + 1 : value;
  const uint64_t sign = style == Style::pair ? 0x80008000 : uint64_t{1} << (32 * operand.size - 1);
  if (operand.absolute) value &= ~sign;
  return operand.negate ? value ^ sign : value;
}

// The table leaves F2F's source plain, because its type is a modifier.
Style style_of(const Decoded& instruction, unsigned operand) {
  if (instruction.opcode != sm90::Opcode::f2f_64) return instruction.form->slots[operand].style;
  return instruction.modifiers.get<sm90::FromFloat>() == sm90::FromFloat::f16 ? Style::pair : Style::f64;
}

}  // namespace

std::byte* Workgroup::global(uint64_t address, unsigned size) {
  auto holds = [&](const Range& range) { return address - range.start < range.size; };
  auto* found = std::find_if(recent_allocations.begin(), recent_allocations.end(), holds);
  if (found == recent_allocations.end()) {
    std::shift_right(recent_allocations.begin(), recent_allocations.end(), 1);
    found = recent_allocations.begin();
    *found = find_allocation(address);
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return within("global", {reinterpret_cast<std::byte*>(found->start), found->size}, found->start, address,
                size);
}

std::byte* Workgroup::shared(uint64_t address, unsigned size) {
  return within("shared", shared_memory, sm90::kSharedBase, address & kWindowMask, size);
}

std::byte* Workgroup::local(unsigned thread, uint64_t address, unsigned size) {
  const size_t stack_size = executable.module.stack_size;
  return within("local", std::span(stacks).subspan(thread * stack_size, stack_size), kStackTop - stack_size,
                address & kWindowMask, size);
}

uint64_t Workgroup::constant(uint32_t offset, unsigned size) const {
  if (offset % size != 0) bad_access("misaligned", "constant", offset, size);
  uint64_t value = 0;
  if (uint64_t{offset} + size <= constant_bank.size()) std::memcpy(&value, &constant_bank[offset], size);
  return value;
}

Warp::Warp(Workgroup& group, unsigned warp_index)
    : workgroup(group), index(warp_index), registers(group.executable.module.registers) {
  alive = static_cast<Mask>(low_mask(group.executable.module.threads - index * kWarpSize));
  for (auto& lanes : registers) lanes.fill(kPoison);
  std::fill_n(uniform_registers.begin(), sm90::kURZ, kPoison);
  predicates.fill(0x5a5a5a5a);
  predicates[sm90::kPT] = uniform_predicates[sm90::kPT] = ~Mask{0};
}

Mask Warp::truth(const Operand& operand) const {
  const Mask value = (operand.kind == Kind::predicate ? predicates : uniform_predicates)[operand.value];
  return operand.negate ? ~value : value;
}

void Warp::read(const Decoded& instruction, unsigned operand_index, Lanes& values) const {
  const Operand& operand = instruction.operands[operand_index];
  const bool wide = operand.size == 2;
  switch (operand.kind) {
    case Kind::predicate:
    case Kind::upredicate: {
      const Mask mask = truth(operand);
      for (unsigned lane = 0; lane < kWarpSize; ++lane) values[lane] = mask >> lane & 1;
      return;
    }
    case Kind::gpr:
      if (operand.value == sm90::kRZ) {
        values.fill(0);
        break;
      }
      std::copy_n(registers[operand.value].begin(), kWarpSize, values.begin());
      for (unsigned lane = 0; wide && lane < kWarpSize; ++lane) {
        values[lane] |= uint64_t{registers[operand.value + 1][lane]} << 32;
      }
      break;
    case Kind::ugpr:
      values.fill(uniform_registers[operand.value] |
                  (wide ? uint64_t{uniform_registers[operand.value + 1]} << 32 : 0));
      break;
    case Kind::constant: values.fill(workgroup.constant(operand.value, 4 * operand.size)); break;
    default: values.fill(uint64_t{operand.value} << (wide ? 32 : 0));
  }
  if (!operand.negate && !operand.absolute && operand.select == Select::both) return;
  const Style style = style_of(instruction, operand_index);
  for (uint64_t& value : values) value = modify(operand, style, value);
}

Lanes Warp::read(const Decoded& instruction, unsigned operand) const {
  Lanes values;
  read(instruction, operand, values);
  return values;
}

void Warp::write(const Operand& operand, const Lanes& values) {
  if (!operand.is_allocated()) return;
  const uint64_t first = values[std::countr_zero(active)];
  if (operand.kind == Kind::upredicate) {
    uniform_predicates[operand.value] = first ? ~Mask{0} : 0;
  } else if (operand.kind == Kind::predicate) {
    Mask mask = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) mask |= Mask{values[lane] != 0} << lane;
    predicates[operand.value] = (predicates[operand.value] & ~active) | (mask & active);
  } else {
    for (unsigned i = 0; i < operand.size; ++i) {
      if (operand.kind == Kind::ugpr) {
        uniform_registers[operand.value + i] = static_cast<uint32_t>(first >> 32 * i);
        continue;
      }
      std::array<uint32_t, kWarpSize>& lanes = registers[operand.value + i];
      auto store = [&](unsigned lane) { lanes[lane] = static_cast<uint32_t>(values[lane] >> 32 * i); };
      if (active != ~Mask{0}) for_each_lane(active, store);
      for (unsigned lane = 0; active == ~Mask{0} && lane < kWarpSize; ++lane) store(lane);
    }
  }
}

void Warp::write_all(const Operand& operand, uint64_t value) {
  Lanes values;
  values.fill(value);
  write(operand, values);
}

}  // namespace tessera::simulator
