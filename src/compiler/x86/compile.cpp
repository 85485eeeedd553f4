// The order of the x86 back end's phases, and what it tells the shared passes it can do.
#include "compiler/x86/compile.h"

#include "compiler/backend/passes.h"
#include "compiler/opt/optimize.h"
#include "compiler/opt/passes.h"
#include "compiler/simd/simd.h"
#include "compiler/x86/emit.h"
#include "compiler/x86/fold.h"
#include "compiler/x86/lower.h"
#include "compiler/x86/machine.h"
#include "compiler/x86/select.h"

namespace tessera::x86 {
namespace {

using ir::Op;

bool is_plain_float(Scalar type) { return type == Scalar::f16 || type == Scalar::f32 || type == Scalar::f64; }

// Between an integer and a float.
bool converts(const Target& target, Scalar integer, Scalar real, bool is_signed) {
  if (!is_plain_float(real)) return false;
  return target.isa == Isa::avx512 || ir::bit_size(integer) < 32 || (integer == Scalar::i32 && is_signed);
}

bool has_arithmetic(const Target& target, Op op, Scalar result, Scalar source) {
  bool avx512 = target.isa == Isa::avx512;
  bool is_word = source == Scalar::i32, is_whole = is_word || source == Scalar::i64;
  // clang-format off
  switch (op) {
    case Op::iand: case Op::ior: case Op::ixor: case Op::inot: case Op::ieq: case Op::ine:
      return is_whole || source == Scalar::boolean;
    case Op::iadd: case Op::isub: case Op::imul: case Op::ineg: case Op::ishl: case Op::ushr:
    case Op::ilt: case Op::ige: case Op::ult: case Op::uge:
    case Op::udiv: case Op::umod: case Op::idiv: case Op::irem: case Op::imod:
    case Op::umin: case Op::umax: case Op::imin: case Op::imax:
      return is_whole;
    case Op::iabs: case Op::ishr:
      return is_word || (is_whole && avx512);
    case Op::umul_high: case Op::imul_high: case Op::bit_count: case Op::find_lsb: case Op::ufind_msb:
      return is_word;
    case Op::dot4_uu: case Op::dot4_ss: case Op::dot4_su: case Op::dot2_ss:
      return true;
    case Op::dot2_bf16:
      return avx512 && target.extensions & kBf16;
    case Op::fadd: case Op::fsub: case Op::fmul: case Op::ffma: case Op::fneg: case Op::fabs:
    case Op::fmin: case Op::fmax: case Op::fdiv: case Op::fsqrt:
    case Op::ffloor: case Op::fceil: case Op::ftrunc: case Op::fround_even:
    case Op::feq: case Op::fneu: case Op::flt: case Op::fge:
      return is_plain_float(source);
    case Op::fldexp: case Op::frsq:
      return avx512 && source == Scalar::f32;
    case Op::i2f: case Op::u2f:
      return converts(target, source, result, op == Op::i2f);
    case Op::f2i: case Op::f2u:
      return converts(target, result, source, op == Op::f2i);
    case Op::f2f:
      return is_plain_float(source) && is_plain_float(result) && !(source == Scalar::f64 && result == Scalar::f16);
    case Op::f2f_rtz:
      return source == Scalar::f32 && result == Scalar::f16;
    default:
      return false;
  }
  // clang-format on
}

// For the stress switch: few enough to spill, and enough for any one instruction.
backend::PerFile few_registers(backend::PerFile limits) {
  limits[kGeneral] = 9;
  limits[kVector] = 8;
  limits[kMask] = 4;
  return limits;
}

void lower(Compilation& c) {
  const Target& target = c.options.target;
  if (c.run("x86-lower-arithmetic", lower_arithmetic, target)) opt::optimize(c);
  // Simplifying would undo some of this, and could change what is uniform.
  if (c.run("x86-lower-accesses", lower_accesses)) c.run("remove-dead-code", opt::remove_dead_code);
}

}  // namespace

Capabilities capabilities(const Target& target) {
  bool avx512 = target.isa == Isa::avx512;
  Capabilities caps;
  caps.lanes = avx512 ? 16 : 8;
  caps.vector_registers = avx512 ? 32 : 16;
  caps.has_fast_byte_dot = (target.extensions & kVnni) != 0;
  caps.is_native = [target](const ir::Operation& operation, Scalar result, Scalar source) {
    if (operation.is(ir::Trait::alu)) return has_arithmetic(target, operation.op, result, source);
    if (!operation.is(ir::Trait::addressed)) return simd::takes_subgroup_op(operation, source);
    return ir::bit_size(result) >= 32;
  };
  return caps;
}

void emit(Compilation& c, Kernel& kernel) {
  if (c.run("promote-halves", promote_halves)) c.run("remove-dead-code", opt::remove_dead_code);
  c.run("x86-mark-streams", mark_streams);
  simd::vectorize(c);
  emit_simd_form(c, kernel);
}

void emit_simd_form(Compilation& c, Kernel& kernel) {
  lower(c);
  bool avx512 = c.options.target.isa == Isa::avx512;
  backend::Function function(machine_isa(avx512));
  ConstantPool pool;
  c.timed("x86-select", [&] { select_instructions(c.shader, c.options.target, function, pool); });
  c.timed("x86-fold", [&] {
    backend::remove_dead_code(function);
    sink_into_cold_blocks(function);
    fold_operands(function);
    backend::remove_dead_code(function);
  });

  backend::PerFile limits = backend::all_registers(function.isa);
  if (c.options.debug.spill) limits = few_registers(limits);
  backend::Allocation allocation;
  c.timed("schedule", [&] { backend::schedule(function, limits); });
  c.timed("allocate",
          [&] { allocation = backend::allocate_registers(function, limits, c.options.debug.validate); });
  assert(allocation.exhausted == backend::kNoFile);

  Code code;
  c.timed("x86-emit", [&] {
    backend::lay_out_blocks(function);
    code = emit_code(function, allocation, pool, avx512 ? 64 : 32, c.options.keep_text);
  });
  kernel.code = std::move(code.bytes);
  kernel.assembly = std::move(code.listing);
  kernel.workgroup_memory = code.frame_size + c.shader.shared_size;
  kernel.statistics = {{"instructions", code.instruction_count},
                       {"code bytes", kernel.code.size()},
                       {"general registers", allocation.used[kGeneral]},
                       {"vector registers", allocation.used[kVector]},
                       {"spills", allocation.spills},
                       {"reloads", allocation.reloads},
                       {"copies", allocation.copies}};
}

}  // namespace tessera::x86
