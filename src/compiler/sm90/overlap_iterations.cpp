// A warp issues in order, so a small loop waits out the latency of its loads in every iteration, unless
// several iterations are straight code.
#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/passes.h"

namespace tessera::sm90 {
namespace {

using namespace ir;

constexpr unsigned kFewCopies = 4, kManyCopies = 16;

// A reduction over global memory waits longest and has least else to do.
bool is_light_reduction(const Instr* loop) {
  constexpr unsigned kMostBytes = 8;
  unsigned bytes = 0;
  for_each_inside(loop, [&](const Instr* instr) {
    if (instr->op == Op::load && instr->space() == Space::global) bytes += instr->type.bytes();
  });
  return bytes != 0 && bytes <= kMostBytes &&
         !any_inside(loop, [](const Instr* instr) { return instr->op == Op::store; });
}

bool loads(const Instr* loop) {
  return any_inside(
      loop, [](const Instr* instr) { return instr->op == Op::load && instr->space() != Space::argument; });
}

}  // namespace

// The loop that finishes what many copies leave over gets a few copies in its turn.
bool overlap_iterations(Shader& shader) {
  const bool changed = opt::unroll_partly(
      shader, [](const Instr* loop) { return is_light_reduction(loop) ? kManyCopies : 1; });
  return opt::unroll_partly(shader, [](const Instr* loop) { return loads(loop) ? kFewCopies : 1; }) ||
         changed;
}

}  // namespace tessera::sm90
