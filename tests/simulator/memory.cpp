// Loads, stores, atomics and asynchronous copies. Everything is sequentially consistent, so fences do
// nothing.
#include <algorithm>
#include <cstring>

#include "simulator/warp.h"

namespace tessera::simulator {
namespace {

using namespace sm90;

unsigned bytes_of(Access access) {
  return access < Access::u16   ? 1
         : access < Access::b32 ? 2
                                : 4U << (unsigned(access) - unsigned(Access::b32));
}

uint32_t extend(Access access, uint32_t loaded) {
  return access == Access::s8 || access == Access::s16 ? sign_extend(loaded, 8 * bytes_of(access)) : loaded;
}

// The sum of `count` operands, of which the last is a signed offset.
Lanes addresses(const Warp& warp, const Decoded& instruction, unsigned first, unsigned count) {
  Lanes sum;
  sum.fill(sign_extend(instruction.operands[first + count - 1].value, 32));
  for (unsigned operand = first; operand < first + count - 1; ++operand) {
    const Lanes part = warp.read(instruction, operand);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) sum[lane] += part[lane];
  }
  return sum;
}

std::byte* locate(Warp& warp, const Decoded& instruction, unsigned lane, uint64_t address, unsigned size) {
  const uint16_t effects = instruction.info->effects;
  if (effects & (kReadsGlobal | kWritesGlobal)) return warp.workgroup.global(address, size);
  if (effects & (kReadsShared | kWritesShared)) return warp.workgroup.shared(address, size);
  return warp.workgroup.local(warp.index * kWarpSize + lane, address, size);
}

void load(Warp& warp, const Decoded& instruction) {
  const auto access = instruction.modifiers.get<Access>();
  const Lanes places = addresses(warp, instruction, 1, 3);
  const Mask enabled = instruction.opcode == Opcode::ldg ? warp.truth(instruction.operands[4]) : ~Mask{0};
  const Operand& result = instruction.operands[0];
  for_each_lane(warp.active, [&](unsigned lane) {
    std::array<uint32_t, 4> words{};
    if (enabled >> lane & 1) {
      std::memcpy(words.data(), locate(warp, instruction, lane, places[lane], bytes_of(access)),
                  bytes_of(access));
    }
    for (unsigned i = 0; i < result.size; ++i) warp.set_word(result, i, lane, extend(access, words[i]));
  });
}

void store(Warp& warp, const Decoded& instruction) {
  const unsigned size = bytes_of(instruction.modifiers.get<Access>());
  const Lanes places = addresses(warp, instruction, 0, 3);
  const Operand& data = instruction.operands[3];
  for_each_lane(warp.active, [&](unsigned lane) {
    std::array<uint32_t, 4> words{};
    for (unsigned i = 0; i < data.size; ++i) words[i] = warp.word(data, i, lane);
    std::memcpy(locate(warp, instruction, lane, places[lane], size), words.data(), size);
  });
}

void load_constant(Warp& warp, const Decoded& instruction) {
  const auto access = instruction.modifiers.get<Access>();
  Lanes values;
  values.fill(instruction.operands[1].value);
  if (instruction.opcode == Opcode::ldc) values = addresses(warp, instruction, 1, 2);
  for_each_lane(warp.active, [&](unsigned lane) {
    const uint64_t value = warp.workgroup.constant(static_cast<uint32_t>(values[lane]), bytes_of(access));
    values[lane] = access == Access::b64 ? value : extend(access, static_cast<uint32_t>(value));
  });
  warp.write(instruction.operands[0], values);
}

uint64_t updated(const Decoded& instruction, uint64_t old, uint64_t value, unsigned bits) {
  if (instruction.opcode == Opcode::atomg_fadd || instruction.opcode == Opcode::redg_fadd) {
    if (bits == 64) return std::bit_cast<uint64_t>(std::bit_cast<double>(old) + std::bit_cast<double>(value));
    const bool is_pair = instruction.modifiers.get<FloatAtomicType>() == FloatAtomicType::f16x2;
    return (is_pair ? add_halves : add_flushing)(static_cast<uint32_t>(old), static_cast<uint32_t>(value));
  }
  const auto type = instruction.modifiers.get<AtomicType>();
  const bool is_signed = type == AtomicType::s32 || type == AtomicType::s64;
  const bool less = is_signed ? sign_extend(value, bits) < sign_extend(old, bits) : value < old;
  switch (instruction.modifiers.get<Atomic>()) {
    case Atomic::add: return old + value;
    case Atomic::min: return less ? value : old;
    case Atomic::max: return less ? old : value;
    case Atomic::bit_and: return old & value;
    case Atomic::bit_or: return old | value;
    case Atomic::bit_xor: return old ^ value;
    default: return value;
  }
}

void atomic(Warp& warp, const Decoded& instruction, bool compares) {
  const unsigned first = instruction.info->result_count;
  const Lanes places = addresses(warp, instruction, first, compares ? 2 : 3);
  const Lanes expected = warp.read(instruction, first + 2);
  const Lanes values = warp.read(instruction, first + 3);
  const unsigned size = 4 * instruction.operands[first + 3].size;
  if (!is_legal_atomic(instruction)) throw Fault("there is no such atomic");
  Lanes old{};
  for_each_lane(warp.active, [&](unsigned lane) {
    std::byte* place = locate(warp, instruction, lane, places[lane], size);
    std::memcpy(&old[lane], place, size);
    if (compares && old[lane] != expected[lane]) return;
    const uint64_t value = compares ? values[lane] : updated(instruction, old[lane], values[lane], 8 * size);
    std::memcpy(place, &value, size);
  });
  if (first != 0) warp.write(instruction.operands[0], old);
}

void start_copy(Warp& warp, const Decoded& instruction) {
  if (instruction.modifiers.has(Flag::partial)) throw Fault("partial copies are not simulated");
  const unsigned size = bytes_of(instruction.modifiers.get<Access>());
  if (instruction.operands[4].value % size != 0) throw Fault("a copy's global offset must itself be aligned");
  const Lanes to = addresses(warp, instruction, 0, 2);
  const Lanes from = addresses(warp, instruction, 2, 3);
  const Mask enabled = warp.truth(instruction.operands[5]);
  for_each_lane(warp.active, [&](unsigned lane) {
    AsyncCopy copy{warp.workgroup.shared(to[lane], size), {}, size};
    if (enabled >> lane & 1) std::memcpy(copy.data.data(), warp.workgroup.global(from[lane], size), size);
    std::fill_n(copy.to, size, static_cast<std::byte>(kPoison));
    warp.copies.issue(copy);
  });
}

// Lane 8m + r addresses row r of matrix m. Each lane holds two neighbours of a row, or of a column.
void move_matrices(Warp& warp, const Decoded& instruction, bool loads) {
  if (warp.active != warp.alive) throw Fault("only part of a warp moves a matrix");
  const Operand& data = instruction.operands[loads ? 0 : 3];
  const Lanes rows = addresses(warp, instruction, loads ? 1 : 0, 3);
  const bool transposes = instruction.modifiers.has(Flag::transpose);
  for (unsigned matrix = 0; matrix < data.size; ++matrix) {
    for_each_lane(warp.active, [&](unsigned lane) {
      auto halves = std::bit_cast<std::array<uint16_t, 2>>(warp.word(data, matrix, lane));
      for (unsigned half = 0; half < 2; ++half) {
        unsigned row = lane / 4;
        unsigned column = lane % 4 * 2 + half;
        if (transposes) std::swap(row, column);
        std::byte* place = warp.workgroup.shared(rows[8 * matrix + row], 16) + sizeof(uint16_t) * column;
        loads ? std::memcpy(&halves[half], place, 2) : std::memcpy(place, &halves[half], 2);
      }
      warp.set_word(data, matrix, lane, std::bit_cast<uint32_t>(halves));
    });
  }
}

}  // namespace

bool is_legal_atomic(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode != Opcode::atoms && opcode != Opcode::atomg && opcode != Opcode::redg) return true;
  const auto type = instruction.modifiers.get<AtomicType>();
  const auto operation = instruction.modifiers.get<Atomic>();
  if (opcode == Opcode::atoms && type == AtomicType::u64) return operation == Atomic::exch;
  return type != AtomicType::s64 || operation == Atomic::min || operation == Atomic::max;
}

void land_copies(Warp& warp, size_t groups_left) {
  warp.copies.wait(groups_left,
                   [](const AsyncCopy& copy) { std::memcpy(copy.to, copy.data.data(), copy.size); });
}

bool execute_memory(Warp& warp, const Decoded& instruction) {
  switch (instruction.opcode) {
    case Opcode::ldg:
    case Opcode::lds:
    case Opcode::ldl: load(warp, instruction); break;
    case Opcode::stg:
    case Opcode::sts:
    case Opcode::stl: store(warp, instruction); break;
    case Opcode::ldc:
    case Opcode::uldc: load_constant(warp, instruction); break;
    case Opcode::atomg:
    case Opcode::redg:
    case Opcode::atomg_fadd:
    case Opcode::redg_fadd:
    case Opcode::atoms: atomic(warp, instruction, false); break;
    case Opcode::atomg_cas:
    case Opcode::atoms_cas: atomic(warp, instruction, true); break;
    case Opcode::ldsm: move_matrices(warp, instruction, true); break;
    case Opcode::stsm: move_matrices(warp, instruction, false); break;
    case Opcode::ldgsts: start_copy(warp, instruction); break;
    case Opcode::ldgdepbar: warp.copies.close_group(); break;
    case Opcode::depbar: land_copies(warp, instruction.operands[0].value); break;
    case Opcode::membar:
    case Opcode::errbar:
    case Opcode::cgaerrbar:
    case Opcode::cctl_prefetch:
    case Opcode::cctl_ivall:
    case Opcode::fence_async: break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::simulator
