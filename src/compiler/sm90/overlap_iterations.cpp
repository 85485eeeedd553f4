// A warp issues in order, so a small loop waits out the latency of its loads in every iteration, unless
// several iterations are straight code.
#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {

bool overlap_iterations(ir::Shader& shader) {
  return opt::unroll_partly(shader, [](const ir::Instr* loop) {
    auto loads = [](const ir::Instr* instr) {
      return instr->op == ir::Op::load && instr->space() != ir::Space::argument;
    };
    return ir::any_inside(loop, loads) ? 4U : 1U;
  });
}

}  // namespace tessera::sm90
