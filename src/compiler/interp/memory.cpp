// Loads, stores, atomics and descriptors. Other threads run other workgroups on the same memory.
#include <algorithm>
#include <atomic>
#include <cstddef>

#include "compiler/interp/machine.h"

namespace tessera::interp {
namespace {

using ir::Instr;
using ir::Op;
using ir::Role;

template <class Word>
uint64_t update_word(std::byte* at, FunctionRef<uint64_t(uint64_t)> update) {
  const std::atomic_ref<Word> word(*reinterpret_cast<Word*>(at));
  Word old = word.load();
  while (!word.compare_exchange_weak(old, static_cast<Word>(update(old)))) {
  }
  return old;
}

uint64_t update_atomically(std::byte* at, unsigned size, FunctionRef<uint64_t(uint64_t)> update) {
  if (at == nullptr || reinterpret_cast<uintptr_t>(at) % size != 0) return 0;
  if (size == 8) return update_word<uint64_t>(at, update);
  if (size == 4) return update_word<uint32_t>(at, update);
  return size == 2 ? update_word<uint16_t>(at, update) : update_word<uint8_t>(at, update);
}

void run_atomic(Machine& m, const Instr* instr, LaneSpan lanes) {
  const bool compares = instr->op == Op::atomic_compare_exchange || instr->op == Op::uniform_compare_exchange;
  const View result = m[instr], value = m(instr, Role::value);
  const Scalar type = instr->type.scalar;
  const unsigned size = ir::byte_size(type);
  for (uint32_t lane : lanes) {
    for (uint32_t i = 0; i < result.count; ++i) {
      result(lane, i) = update_atomically(m.access(instr, lane, i * size, size), size, [&](uint64_t old) {
        if (instr->has(ir::Attribute::alu_op)) return combine(instr->alu_op(), type, old, value(lane, i));
        return !compares || old == m(instr, Role::expected)(lane, i) ? value(lane, i) : old;
      });
    }
  }
}

void run_uniform_atomic(Machine& m, const Instr* instr, LaneSpan lanes) {
  run_atomic(m, instr, lanes.first(1));
  const View result = m[instr];
  for (uint32_t lane : lanes) std::copy_n(&result(lanes.front()), result.count, &result(lane));
}

// How far a component is from the access's address.
uint32_t displacement(Machine& m, const Instr* instr, ir::Type type, uint32_t lane, uint32_t component) {
  const unsigned size = ir::byte_size(type.scalar);
  if (instr->op == Op::load_lanes || instr->op == Op::store_lanes) return lane * size;
  if (!instr->has(ir::Attribute::layout)) return component * size;
  const uint32_t row = component % type.rows, column = component / type.rows;
  const uint32_t stride = m(instr, Role::stride)(lane);
  return instr->layout() == ir::Major::row ? row * stride + column * size : column * stride + row * size;
}

void transfer(Machine& m, const Instr* instr, const Instr* data, LaneSpan lanes) {
  const View view = m[data];
  const unsigned size = ir::byte_size(data->type.scalar);
  // A piecewise word may stand for narrower data, which fail one by one.
  const unsigned piece = any(instr->access() & ir::Access::piecewise) ? std::min(size, instr->align()) : size;
  for (uint32_t lane : lanes) {
    for (uint32_t i = 0; i < view.count; ++i) {
      const uint32_t start = displacement(m, instr, data->type, lane, i);
      if (data != instr) {
        write_bits(m.access(instr, lane, start, size), size, view(lane, i));
        continue;
      }
      uint64_t bits = 0;
      for (unsigned at = 0; at < size; at += piece)
        bits |= read_bits(m.access(instr, lane, start + at, piece), piece) << 8 * at;
      view(lane, i) = data->type.scalar == Scalar::boolean ? bits != 0 : bits;
    }
  }
}

void read_descriptor(Machine& m, const Instr* instr, LaneSpan lanes) {
  for (uint32_t lane : lanes) {
    BufferDescriptor found{};
    for (const Binding& buffer : m.environment.buffers) {
      if (buffer.set != instr->set() || buffer.binding != instr->binding()) continue;
      if (buffer.index != m[instr->arg(0)](lane)) continue;
      found = {reinterpret_cast<uintptr_t>(buffer.memory.data()), static_cast<uint32_t>(buffer.memory.size()),
               0};
    }
    m[instr](lane) = instr->byte_offset() == offsetof(BufferDescriptor, address) ? found.address : found.size;
  }
}

}  // namespace

bool run_memory_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  switch (instr->op) {
    case Op::load:
    case Op::load_lanes:
    case Op::matrix_load: transfer(m, instr, instr, lanes); break;
    case Op::store:
    case Op::store_lanes:
    case Op::matrix_store: transfer(m, instr, instr->arg(Role::value), lanes); break;
    case Op::atomic:
    case Op::atomic_exchange:
    case Op::atomic_compare_exchange: run_atomic(m, instr, lanes); break;
    case Op::uniform_atomic:
    case Op::uniform_exchange:
    case Op::uniform_compare_exchange: run_uniform_atomic(m, instr, lanes); break;
    case Op::descriptor_read:
      if (instr->descriptor_kind() != ir::DescriptorKind::buffer) return false;
      read_descriptor(m, instr, lanes);
      break;
    // In lock step, every invocation is at the barrier already.
    case Op::barrier:
    case Op::fence: std::atomic_thread_fence(std::memory_order_seq_cst); break;
    case Op::declare: break;
    default: return false;
  }
  return true;
}

}  // namespace tessera::interp
