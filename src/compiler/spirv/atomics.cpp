// Atomics, barriers and the clock.
#include <algorithm>

#include "compiler/spirv/reader.h"

namespace tessera::spirv {
namespace {

using ir::Orders;
using ir::Scope;
using ir::Space;

constexpr uint32_t kBothWays =
    uint32_t{spv::MemorySemanticsAcquireReleaseMask} | spv::MemorySemanticsSequentiallyConsistentMask;
constexpr uint32_t kAcquires = kBothWays | spv::MemorySemanticsAcquireMask;
constexpr uint32_t kReleases = kBothWays | spv::MemorySemanticsReleaseMask;

Orders orders_of(uint32_t semantics) {
  constexpr uint32_t kGlobal = uint32_t{spv::MemorySemanticsUniformMemoryMask} |
                               spv::MemorySemanticsImageMemoryMask |
                               spv::MemorySemanticsCrossWorkgroupMemoryMask;
  return ((semantics & kGlobal) != 0 ? Orders::global : Orders::none) |
         ((semantics & spv::MemorySemanticsWorkgroupMemoryMask) != 0 ? Orders::shared : Orders::none);
}

void fence(ir::Builder& b, Scope scope, Orders orders) {
  if (scope == Scope::invocation || orders == Orders::none) return;
  b.fence(orders == Orders::shared ? std::min(scope, Scope::workgroup) : scope, orders);
}

void control_barrier(Reader& r) {
  const Scope execution = r.scope(r.in[0]);
  const Scope memory = r.scope(r.in[1]);
  const Orders orders = orders_of(r.constant(r.in[2]));
  r.require(execution == Scope::subgroup || execution == Scope::workgroup,
            "its execution scope is not supported");
  const bool orders_more =
      memory > execution && (any(orders & Orders::global) || execution == Scope::subgroup);
  if (orders_more) fence(r.b, memory, orders);
  // GLSL's barrier() orders shared memory, but old compilers gave it no semantics.
  r.b.barrier(execution, orders | Orders::shared);
  if (orders_more) fence(r.b, memory, orders);
}

std::optional<Op> atomic_op(uint32_t opcode) {
  switch (opcode) {
    case spv::OpAtomicIIncrement:
    case spv::OpAtomicIDecrement:
    case spv::OpAtomicISub:
    case spv::OpAtomicIAdd: return Op::iadd;
    case spv::OpAtomicSMin: return Op::imin;
    case spv::OpAtomicUMin: return Op::umin;
    case spv::OpAtomicSMax: return Op::imax;
    case spv::OpAtomicUMax: return Op::umax;
    case spv::OpAtomicAnd: return Op::iand;
    case spv::OpAtomicOr: return Op::ior;
    case spv::OpAtomicXor: return Op::ixor;
    case spv::OpAtomicFAddEXT: return Op::fadd;
    case spv::OpAtomicFMinEXT: return Op::fmin;
    case spv::OpAtomicFMaxEXT: return Op::fmax;
    case spv::OpAtomicExchange: return Op::atomic_exchange;
    case spv::OpAtomicCompareExchange: return Op::atomic_compare_exchange;
    case spv::OpAtomicLoad: return Op::load;
    case spv::OpAtomicStore: return Op::store;
    default: return std::nullopt;
  }
}

Value relaxed_atomic(Reader& r, Op op, const Pointer& pointer, Scope scope) {
  ir::Builder& b = r.b;
  const ir::Type type = pointer.pointee->ir;
  const Space space = pointer.place.space;
  const ir::Access access =
      ir::Access::ordered | (space == Space::global ? ir::Access::coherent : ir::Access::none);
  auto data = [&](uint32_t index) { return r.flat(index, *pointer.pointee)[0]; };
  switch (op) {
    case Op::load: return b.load(type, pointer.address, space, type.bytes(), access);
    case Op::store: return b.store(pointer.address, data(3), space, type.bytes(), access);
    case Op::atomic_exchange: return b.atomic_exchange(type, pointer.address, data(3), space, scope);
    case Op::atomic_compare_exchange: {
      r.require(ir::is_integer(type.scalar), "it does not point to an integer");
      Value value = data(4);
      return b.atomic_compare_exchange(type, pointer.address, data(5), value, space, scope);
    }
    default: break;
  }
  const bool on_floats = ir::info(op).operands[0].constraint == ir::Constraint::floating;
  r.require(on_floats == ir::is_float(type.scalar), "it points to the wrong type");
  // A NaN loses to a number.
  if (op == Op::fmin || op == Op::fmax) b.mode = ir::Mode::keep_specials;
  Value value = r.in.opcode == spv::OpAtomicIIncrement   ? b.literal(type.scalar, 1)
                : r.in.opcode == spv::OpAtomicIDecrement ? b.literal(type.scalar, -1)
                : r.in.opcode == spv::OpAtomicISub       ? b.ineg(data(3))
                                                         : data(3);
  return b.atomic(type, pointer.address, value, op, space, scope);
}

void atomic(Reader& r, Op op) {
  const Pointer pointer = r.pointer(0, op == Op::store ? *r.operand(3).type : r.result_type());
  const Type& type = *pointer.pointee;
  const Space space = pointer.place.space;
  r.require(type.kind == Kind::scalar && type.ir.bits() >= 32, "atomics on this type are not supported");
  r.require(space == Space::global || space == Space::shared, "atomics need a buffer or shared memory");
  require_writable(r, pointer);
  const Scope scope = r.scope(r.in[1]);
  const uint32_t semantics = r.constant(r.in[2]);
  const Orders orders = orders_of(semantics) | (space == Space::global ? Orders::global : Orders::shared);
  if ((semantics & kReleases) != 0) fence(r.b, scope, orders);
  Value value = relaxed_atomic(r, op, pointer, scope);
  if ((semantics & kAcquires) != 0) fence(r.b, scope, orders);
  if (op != Op::store) r.define(value);
}

void clock(Reader& r) {
  Value ticks = r.b.clock(r.scope(r.in[0]));
  define_whole(r, r.result_type().kind == Kind::vector ? r.b.reinterpret(ticks, {Scalar::i32, 2}) : ticks);
}

}  // namespace

bool read_atomic(Reader& r) {
  switch (r.in.opcode) {
    case spv::OpControlBarrier: control_barrier(r); break;
    case spv::OpMemoryBarrier: fence(r.b, r.scope(r.in[0]), orders_of(r.constant(r.in[1]))); break;
    case spv::OpReadClockKHR: clock(r); break;
    default:
      const std::optional<Op> op = atomic_op(r.in.opcode);
      if (!op) return false;
      atomic(r, *op);
  }
  return true;
}

}  // namespace tessera::spirv
