// Subgroup operations, one for each component.
#include <bit>

#include "compiler/spirv/reader.h"

namespace tessera::spirv {
namespace {

constexpr ir::Type kBallot(Scalar::i32, 4);

struct Arithmetic {
  Op op;
  Class operand;
};

std::optional<Arithmetic> arithmetic(uint32_t opcode) {
  switch (opcode) {
    case spv::OpGroupNonUniformIAdd: return Arithmetic{Op::iadd, Class::integer};
    case spv::OpGroupNonUniformIMul: return Arithmetic{Op::imul, Class::integer};
    case spv::OpGroupNonUniformSMin: return Arithmetic{Op::imin, Class::integer};
    case spv::OpGroupNonUniformUMin: return Arithmetic{Op::umin, Class::integer};
    case spv::OpGroupNonUniformSMax: return Arithmetic{Op::imax, Class::integer};
    case spv::OpGroupNonUniformUMax: return Arithmetic{Op::umax, Class::integer};
    case spv::OpGroupNonUniformBitwiseAnd: return Arithmetic{Op::iand, Class::integer};
    case spv::OpGroupNonUniformBitwiseOr: return Arithmetic{Op::ior, Class::integer};
    case spv::OpGroupNonUniformBitwiseXor: return Arithmetic{Op::ixor, Class::integer};
    case spv::OpGroupNonUniformLogicalAnd: return Arithmetic{Op::iand, Class::boolean};
    case spv::OpGroupNonUniformLogicalOr: return Arithmetic{Op::ior, Class::boolean};
    case spv::OpGroupNonUniformLogicalXor: return Arithmetic{Op::ixor, Class::boolean};
    case spv::OpGroupNonUniformFAdd: return Arithmetic{Op::fadd, Class::floating};
    case spv::OpGroupNonUniformFMul: return Arithmetic{Op::fmul, Class::floating};
    case spv::OpGroupNonUniformFMin: return Arithmetic{Op::fmin, Class::floating};
    case spv::OpGroupNonUniformFMax: return Arithmetic{Op::fmax, Class::floating};
    default: return std::nullopt;
  }
}

// 0 for the whole subgroup. Shaders guard larger clusters with a test of the size, so those are no fault.
uint32_t cluster_size(const Reader& r, uint32_t index) {
  const uint32_t size = r.constant(r.in[index]);
  r.require(std::has_single_bit(size), "the cluster size is not a power of two");
  return size < r.shader.subgroup_size ? size : 0;
}

void define_map(Reader& r, uint32_t index, Class expected, FunctionRef<Value(Value)> compute) {
  const Leaves value = r.components(index, expected, r.result_type().leaves);
  r.define_each([&](uint32_t i) { return compute(value[i]); });
}

void read_arithmetic(Reader& r, const Arithmetic& arithmetic) {
  ir::Builder& b = r.b;
  // Here a NaN always loses to a number.
  if (arithmetic.op == Op::fmin || arithmetic.op == Op::fmax) b.mode = ir::Mode::keep_specials;
  set_float_mode(r, r.result_type().ir.scalar);
  define_map(r, 2, arithmetic.operand, [&](Value value) {
    switch (r.in[1]) {
      case spv::GroupOperationReduce: return b.reduce(value, arithmetic.op);
      case spv::GroupOperationInclusiveScan: return b.inclusive_scan(value, arithmetic.op);
      case spv::GroupOperationExclusiveScan: return b.exclusive_scan(value, arithmetic.op);
      case spv::GroupOperationClusteredReduce: {
        const uint32_t cluster = cluster_size(r, 3);
        if (cluster == 0) return b.reduce(value, arithmetic.op);
        return cluster == 1 ? value : b.clustered_reduce(value, arithmetic.op, cluster);
      }
      default: r.in.unsupported("GroupOperation", r.in[1]);
    }
  });
}

void exchange(Reader& r, const ir::Operation& operation, uint32_t operand, Value index) {
  define_map(r, operand, Class::any, [&](Value value) {
    return r.b.emit(operation, value->type, {value, index});
  });
}

// Inactive invocations may hold another index, so only analysis can tell that one is uniform.
void broadcast(Reader& r, uint32_t operand) {
  Value index = r.word(operand + 1);
  exchange(r, {index->is_constant() ? Op::read_invocation : Op::shuffle}, operand, index);
}

void read_first(Reader& r, uint32_t operand) {
  define_map(r, operand, Class::any, [&](Value value) { return r.b.read_first(value); });
}

void all_equal(Reader& r, uint32_t operand) {
  Value equal = r.b.boolean(true);
  for (Value value : r.components(operand, Class::any)) equal = r.b.iand(equal, r.b.vote_equal(value));
  r.define(equal);
}

Value ballot_operand(Reader& r, uint32_t index) {
  Value ballot = r.b.vec(r.components(index, Class::integer));
  r.require(ballot->type == kBallot, "a ballot is four 32-bit integers");
  return ballot;
}

void define_count(Reader& r, Value count) {
  const Scalar type = r.result_type().ir.scalar;
  r.define(ir::is_integer(type) ? r.b.u2u(type, count) : count);
}

void bit_count(Reader& r) {
  constexpr ir::Relation kRelations[] = {ir::Relation::all, ir::Relation::le, ir::Relation::lt};
  if (r.in[1] > spv::GroupOperationExclusiveScan) r.in.unsupported("GroupOperation", r.in[1]);
  define_count(r, r.b.ballot_count(ballot_operand(r, 2), kRelations[r.in[1]]));
}

// These have no scope operand.
bool read_unscoped(Reader& r) {
  ir::Builder& b = r.b;
  auto predicate = [&] { return r.scalar(0, Class::boolean); };
  switch (r.in.opcode) {
    case spv::OpSubgroupBallotKHR: define_whole(r, b.ballot(kBallot, predicate())); break;
    case spv::OpSubgroupFirstInvocationKHR: read_first(r, 0); break;
    case spv::OpSubgroupReadInvocationKHR: broadcast(r, 0); break;
    case spv::OpSubgroupAllKHR: r.define(b.vote_all(predicate())); break;
    case spv::OpSubgroupAnyKHR: r.define(b.vote_any(predicate())); break;
    case spv::OpSubgroupAllEqualKHR: all_equal(r, 0); break;
    case spv::OpGroupNonUniformQuadAllKHR: r.define(b.quad_all(predicate())); break;
    case spv::OpGroupNonUniformQuadAnyKHR: r.define(b.quad_any(predicate())); break;
    default: return false;
  }
  return true;
}

bool read_scoped(Reader& r) {
  ir::Builder& b = r.b;
  auto predicate = [&] { return r.scalar(1, Class::boolean); };
  switch (r.in.opcode) {
    case spv::OpGroupNonUniformElect: r.define(b.elect()); break;
    case spv::OpGroupNonUniformAll: r.define(b.vote_all(predicate())); break;
    case spv::OpGroupNonUniformAny: r.define(b.vote_any(predicate())); break;
    case spv::OpGroupNonUniformAllEqual: all_equal(r, 1); break;
    case spv::OpGroupNonUniformBroadcast: broadcast(r, 1); break;
    case spv::OpGroupNonUniformBroadcastFirst: read_first(r, 1); break;
    case spv::OpGroupNonUniformBallot: define_whole(r, b.ballot(kBallot, predicate())); break;
    case spv::OpGroupNonUniformInverseBallot: r.define(b.inverse_ballot(ballot_operand(r, 1))); break;
    case spv::OpGroupNonUniformBallotBitExtract: {
      Value ballot = ballot_operand(r, 1);
      r.define(b.ballot_bit(ballot, r.word(2)));
      break;
    }
    case spv::OpGroupNonUniformBallotBitCount: bit_count(r); break;
    case spv::OpGroupNonUniformBallotFindLSB: define_count(r, b.ballot_find_lsb(ballot_operand(r, 1))); break;
    case spv::OpGroupNonUniformBallotFindMSB: define_count(r, b.ballot_find_msb(ballot_operand(r, 1))); break;
    case spv::OpGroupNonUniformShuffle: exchange(r, {Op::shuffle}, 1, r.word(2)); break;
    case spv::OpGroupNonUniformShuffleXor: exchange(r, {Op::shuffle_xor}, 1, r.word(2)); break;
    case spv::OpGroupNonUniformShuffleUp: exchange(r, {Op::shuffle_up}, 1, r.word(2)); break;
    case spv::OpGroupNonUniformShuffleDown: exchange(r, {Op::shuffle_down}, 1, r.word(2)); break;
    case spv::OpGroupNonUniformQuadBroadcast: exchange(r, {Op::quad_broadcast}, 1, r.word(2)); break;
    case spv::OpGroupNonUniformQuadSwap:
      r.require(r.constant(r.in[2]) < 3, "there is no such direction");
      exchange(r, {Op::shuffle_xor}, 1, b.i32(r.constant(r.in[2]) + 1));
      break;
    case spv::OpGroupNonUniformRotateKHR:
      exchange(r, {Op::rotate, {r.in.size() > 3 ? cluster_size(r, 3) : 0}}, 1, r.word(2));
      break;
    default:
      const std::optional<Arithmetic> found = arithmetic(r.in.opcode);
      if (!found) return false;
      read_arithmetic(r, *found);
  }
  r.require(r.scope(r.in[0]) == ir::Scope::subgroup, "its scope is not Subgroup");
  return true;
}

}  // namespace

bool read_subgroup(Reader& r) { return read_scoped(r) || read_unscoped(r); }

}  // namespace tessera::spirv
