#include "compiler/compilation.h"

#include <chrono>
#include <cstdio>

#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "util/text.h"

namespace tessera {

bool Compilation::run_checked(std::string_view name, FunctionRef<bool()> pass) {
  bool changed = false;
  timed(name, [&] { changed = pass(); });
  const DebugOptions& debug = options.debug;
  if (debug.wants_dump && debug.wants_dump(name)) debug.dump(name, ir::print(shader));
  if (debug.validate && changed) ir::validate(shader, concat("invalid IR after ", name));
  return changed;
}

void Compilation::timed(std::string_view name, FunctionRef<void()> work) const {
  if (!options.debug.time) return work();
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  std::fprintf(stderr, "tessera: %8.3f ms %8u values  %s\n", elapsed.count(), shader.value_count(),
               std::string(name).c_str());
}

}  // namespace tessera
