// Gathers the benchmarks and selects among them by name.
#include "tools/bench/catalog.h"

#include <fnmatch.h>

#include <algorithm>

#include "util/text.h"

namespace tessera::bench {

void add_sizes(Catalog& catalog, const std::string& name, Unit unit, SizedKernel kernel) {
  catalog.push_back({name + ".small", unit, [=](Workload& work) { kernel(work, 256); }});
  catalog.push_back({name + ".large", unit, [=](Workload& work) { kernel(work, 2048); }});
  catalog.push_back({name + ".huge", unit, [=](Workload& work) { kernel(work, 4096); }, true});
}

Catalog select_benchmarks(std::span<const std::string> patterns, bool extras) {
  Catalog all;
  for (const auto add : {add_matrix_multiplies, add_memory_kernels, add_workgroup_kernels,
                         add_arithmetic_kernels, add_inference_kernels, add_image_kernels, add_commands}) {
    add(all);
  }

  std::vector<bool> chosen(all.size());
  const auto choose = [&](const std::string& pattern, bool extra) {
    bool any = false;
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].extra && !extra) continue;
      if (fnmatch(concat('*', pattern, '*').c_str(), all[i].name.c_str(), 0) == 0) chosen[i] = any = true;
    }
    return any;
  };
  if (patterns.empty()) choose("", extras);
  for (const std::string& pattern : patterns) {
    if (!choose(pattern, extras) && !choose(pattern, true)) {
      throw std::runtime_error(concat("no benchmark matches '", pattern, "'; --list --all names them"));
    }
  }

  Catalog selection;
  for (size_t i = 0; i < all.size(); ++i) {
    if (chosen[i]) selection.push_back(all[i]);
  }
  return selection;
}

}  // namespace tessera::bench
