// The subcommands of the `tessera` tool. Each returns the exit status, or throws with a message for the user.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tessera/compiler.h"

namespace tessera::tools {

int run_info();

struct CompileCommand {
  std::vector<std::string> files;
  std::string target;                        // empty for the host
  std::vector<std::string> specializations;  // ID=VALUE
  std::vector<std::string> print_after;
  bool print_ir = false;
  bool print_assembly = false;
  std::string output;
  CompileOptions options;
};

int run_compile(const CompileCommand& command);

struct BenchOptions {
  std::vector<std::string> patterns;
  bool all = false;
  bool list = false;
  bool csv = false;
  std::optional<uint32_t> device;
  std::optional<double> seconds;
  std::string against;
  std::vector<std::string> peer_variants;  // NAME=VALUE
};

int run_bench(const BenchOptions& options);

struct SweepOptions {
  std::vector<std::string> command;
  std::vector<std::string> profiles;
  std::vector<uint32_t> subgroup_sizes;
  uint32_t seed = 0;
  std::optional<double> timeout;
  bool allow_idle = false;
  std::string junit;
};

int run_sweep(const SweepOptions& options);

}  // namespace tessera::tools
