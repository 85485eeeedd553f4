// Contracts a * b + c. It runs late, since the other passes do better on the separate ops.
#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

bool can_absorb(const Instr* instr) {
  return (instr->op == Op::fadd || instr->op == Op::fsub) && !any(instr->mode & Mode::exact);
}

}  // namespace

bool fuse_multiply_add(Shader& shader) {
  // Fusing some uses of a product and not others would compute it twice, with different rounding.
  ValueMap<bool> must_stay(shader);
  for_each(shader.body(), [&](const Instr* instr) {
    for (Value arg : instr->args()) must_stay[arg] |= !can_absorb(instr) || arg->parent != instr->parent;
  });
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (!can_absorb(instr)) return nullptr;
    for (unsigned i : {1, 0}) {
      const Instr* product = instr->arg(i);
      if (product->op != Op::fmul || any(product->mode & Mode::exact) || must_stay[product]) continue;
      Value factor = product->arg(1);
      Value addend = instr->arg(1 - i);
      if (instr->op == Op::fsub && i == 1) factor = b.fneg(factor);
      if (instr->op == Op::fsub && i == 0) addend = b.fneg(addend);
      return b.ffma(product->arg(0), factor, addend);
    }
    return nullptr;
  });
}

}  // namespace tessera::opt
