// One shader on its way through the compiler.
#pragma once

#include <string_view>

#include "compiler/capabilities.h"
#include "compiler/ir/ir.h"
#include "tessera/compiler.h"
#include "util/function_ref.h"

namespace tessera {

struct Compilation {
  const CompileOptions& options;
  Capabilities caps;
  ir::Shader shader;
  ReportLayout reports{};

  // Runs pass(shader, arguments...), then validates and dumps as the debug options ask. Returns whether
  // the pass changed anything.
  template <class Pass, class... Arguments>
  bool run(std::string_view name, const Pass& pass, const Arguments&... arguments) {
    return run_checked(name, [&] { return pass(shader, arguments...); });
  }
  bool run_checked(std::string_view name, FunctionRef<bool()> pass);

  // For work that leaves the IR alone, such as selection: only timed.
  void timed(std::string_view name, FunctionRef<void()> work) const;
};

}  // namespace tessera
