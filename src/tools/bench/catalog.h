// The list of benchmarks.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tools/bench/workload.h"

namespace tessera::bench {

// What Workload::amount counts; `latency` has no rate.
enum class Unit : uint8_t { flops, integer_operations, bytes, items, latency };

struct Benchmark {
  // Dotted; the first part is the group that ratios are summarised over.
  std::string name;
  Unit unit;
  // Sets the workload up, runs it once and checks the result.
  std::function<void(Workload&)> prepare;
  // Left out unless asked for: sizes for GPUs, and sweeps over tiles and layouts.
  bool extra = false;
};

using Catalog = std::vector<Benchmark>;

// A kernel works on about `side` squared elements.
using SizedKernel = void (*)(Workload&, uint32_t side);
// Adds NAME.small, NAME.large and the extra NAME.huge.
void add_sizes(Catalog& catalog, const std::string& name, Unit unit, SizedKernel kernel);

void add_matrix_multiplies(Catalog& catalog);
void add_memory_kernels(Catalog& catalog);
void add_workgroup_kernels(Catalog& catalog);
void add_arithmetic_kernels(Catalog& catalog);
void add_inference_kernels(Catalog& catalog);
void add_image_kernels(Catalog& catalog);
void add_commands(Catalog& catalog);

// A pattern is a glob that may match any part of a name. It reaches the extras only with `extras`, or when
// it matches nothing else. Throws if one matches nothing at all.
Catalog select_benchmarks(std::span<const std::string> patterns, bool extras);

}  // namespace tessera::bench
