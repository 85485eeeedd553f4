// Inlines every call, callees first.
#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"
#include "compiler/size_limits.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::opt {
namespace {

using namespace ir;

// Each level of calls leaves a copy behind.
constexpr uint32_t kMaxValues = 4 * kMaxInstructions;

class Inliner {
 public:
  explicit Inliner(Shader& shader)
      : shader_(shader), b_(shader), cloner_(b_), progress_(shader), heights_(shader) {}

  void flatten(Instr* function, unsigned depth) {
    if (progress_[function] == Progress::started) throw CompileError("a function calls itself");
    if (progress_[function] == Progress::done) return;
    progress_[function] = Progress::started;
    const unsigned height = flatten(function->region(), depth + 1);
    heights_[function] = height;
    progress_[function] = Progress::done;
  }

 private:
  enum class Progress : uint8_t { waiting, started, done };

  // Returns how deeply calls and constructs nest in the region. Passes recurse over that depth.
  unsigned flatten(Region& region, unsigned depth) {
    check_depth(depth);
    unsigned height = 0;
    for (Instr* instr : region) {
      for (Region& inner : instr->regions()) height = std::max(height, flatten(inner, depth + 1) + 1);
      if (instr->op != Op::call) continue;
      Instr* callee = shader_.functions[instr->index()];
      flatten(callee, depth);
      height = std::max(height, heights_[callee] + 1);
      check_depth(depth + height);
      replace(instr, callee);
    }
    return height;
  }

  static void check_depth(unsigned depth) {
    if (depth > kMaxNesting + 1)
      throw CompileError(concat("calls and control flow nest deeper than the limit of ", kMaxNesting));
  }

  void replace(Instr* call, const Instr* callee) {
    b_.cursor = Cursor::before(call);
    const Values returned = cloner_.inline_region(callee, call->args());
    for (unsigned i = 0; i < returned.size(); ++i) call->result(i)->replace_with(returned[i]);
    call->remove();
    if (shader_.value_count() > kMaxValues) {
      throw CompileError(concat("inlining makes more instructions than the limit of ", kMaxValues));
    }
  }

  Shader& shader_;
  Builder b_;
  Cloner cloner_;
  ValueMap<Progress> progress_;
  ValueMap<unsigned> heights_;
};

}  // namespace

bool inline_calls(Shader& shader) {
  Inliner(shader).flatten(shader.entry(), 0);
  const bool had_callees = shader.functions.size() > 1;
  shader.functions.resize(1);
  return had_callees;
}

}  // namespace tessera::opt
