// The ops of SIMD form, where the workgroup is the W lanes. An operand that must be uniform is read from lane
// 0 alone, as the machine would.
#include "compiler/interp/machine.h"

namespace tessera::interp {
namespace {

using ir::Instr;
using ir::Op;

uint64_t lane_mask(View value, uint32_t lanes) {
  uint64_t mask = 0;
  for (uint32_t lane = 0; lane < lanes; ++lane) mask |= value(lane) << lane;
  return mask;
}

bool lane_value(Machine& m, const Instr* instr, uint32_t lane, uint64_t& value) {
  const uint32_t lanes = m.shader.invocations();
  auto arg = [&](unsigned index) { return m[instr->arg(index)]; };
  switch (instr->op) {
    case Op::run_length: value = 1; break;
    case Op::lanes: value = instr->arg(lane)->bits(); break;
    case Op::permute: value = arg(0)(arg(1)(lane) % lanes); break;
    case Op::permute2: value = arg(arg(2)(lane) / lanes % 2)(arg(2)(lane) % lanes); break;
    case Op::mask_lanes: value = arg(0)(0) >> lane & 1; break;
    case Op::read_lane: value = arg(0)(arg(1)(0) % lanes); break;
    case Op::lane_mask: value = lane_mask(arg(0), lanes); break;
    case Op::any_lane: value = lane_mask(arg(0), lanes) != 0; break;
    case Op::all_lanes: value = lane_mask(arg(0), lanes) == (uint64_t{1} << lanes) - 1; break;
    default: return false;
  }
  return true;
}

}  // namespace

bool run_simd_op(Machine& m, const Instr* instr, LaneSpan lanes) {
  if (instr->op == Op::unlikely) return true;
  for (uint32_t lane : lanes) {
    uint64_t value = 0;
    if (!lane_value(m, instr, lane, value)) return false;
    m[instr](lane) = value;
  }
  return true;
}

}  // namespace tessera::interp
