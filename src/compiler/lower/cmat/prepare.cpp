#include "compiler/lower/cmat/prepare.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/tensor.h"

namespace tessera::cmat {

using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;

bool fold_lengths(ir::Shader& shader, const LayoutRule& layouts) {
  return ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_length) return nullptr;
    const ir::Type type = instr->arg(0)->type;
    return b.i32(layouts(type, shader.invocations(type.scope)).length());
  });
}

bool separate_saturation(ir::Shader& shader) {
  return ir::rewrite(shader, [](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_muladd || !instr->saturate()) return nullptr;
    Value zero = b.cmat_construct(instr->type, b.constant(instr->type.scalar, 0));
    Value product =
        b.cmat_muladd(instr->type, instr->arg(0), instr->arg(1), zero, instr->signed_mask(), false);
    const bool is_signed = any(instr->signed_mask() & ir::Signed::result);
    return b.cmat_binary_op(product, instr->arg(2), is_signed ? Op::iadd_sat : Op::uadd_sat);
  });
}

bool drop_unclipped_operands(ir::Shader& shader) {
  return ir::rewrite(shader, [](ir::Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::cmat_load_tensor && instr->op != Op::cmat_load_blocks) return nullptr;
    if (instr->arg(Role::matrix)->is_undef() || may_clip(instr)) return nullptr;
    instr->set_arg(Role::matrix, b.undef(instr->type));
    return instr;
  });
}

Value split_along_depth(ir::Builder& b, const Instr* muladd, uint32_t depth) {
  ir::Type left = muladd->arg(0)->type, right = muladd->arg(1)->type;
  const uint32_t total = left.columns;
  Value sum = muladd->arg(2);
  for (uint32_t k = 0; k < total; k += depth) {
    left.columns = right.rows = std::min(depth, total - k);
    Value rows = b.cmat_part(left, muladd->arg(0), 0, k), columns = b.cmat_part(right, muladd->arg(1), k, 0);
    sum = b.cmat_muladd(muladd->type, rows, columns, sum, muladd->signed_mask(), false);
  }
  return sum;
}

}  // namespace tessera::cmat
