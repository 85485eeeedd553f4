#include "compiler/opt/optimize.h"

#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

// Each round can expose more, but real shaders settle in two or three.
constexpr unsigned kMaxRounds = 6;

void clean_up(Compilation& c) {
  for (unsigned round = 0; round < kMaxRounds; ++round) {
    c.run("simplify", simplify, c.caps);
    c.run("remove-dead-code", remove_dead_code);
    if (!c.run("simplify-control-flow", simplify_control_flow)) break;
  }
}

void hoist(Compilation& c) {
  // What has come out of different loops may now be equal.
  if (c.run("hoist-invariants", hoist_invariants) && c.run("simplify", simplify, c.caps)) {
    c.run("remove-dead-code", remove_dead_code);
  }
}

}  // namespace

void optimize_source(Compilation& c) {
  c.run("promote-variables", promote_variables, RunTimeOffsets::stay_in_memory);
  for (unsigned round = 0; round < 2 * kMaxRounds; ++round) {
    clean_up(c);
    c.run("count-trips", count_trips);
    if (!c.run("promote-variables", promote_variables, RunTimeOffsets::stay_in_memory) &&
        !c.run("unroll-loops", unroll_loops, c.caps)) {
      break;
    }
  }
  if (c.run("promote-variables", promote_variables, RunTimeOffsets::select)) clean_up(c);
}

void optimize(Compilation& c) {
  c.run("fold-ranges", fold_ranges);
  clean_up(c);
  hoist(c);
}

}  // namespace tessera::opt
