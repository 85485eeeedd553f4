// `tessera sweep`: chooses the profiles and subgroup sizes, and sums the runs up.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <set>
#include <utility>

#include "device/profile.h"
#include "tools/commands.h"
#include "tools/sweep/run.h"
#include "util/files.h"
#include "util/text.h"

namespace tessera::tools {
namespace {

using namespace sweep;

void add_configurations(std::string profile, const SweepOptions& options, uint32_t seed,
                        std::vector<Configuration>& list) {
  device::Properties properties{.min_subgroup_size = 4, .max_subgroup_size = 128};
  if (profile == "cpu") profile.clear();
  try {
    if (!profile.empty()) device::apply_profile(profile, properties);
  } catch (const device::ProfileError& error) {
    throw std::runtime_error(concat("--profile ", profile, ": ", error.what()));
  }
  const uint32_t taken = properties.emulation.seed;
  if (taken != 0 && !profile.ends_with(concat(':', taken))) profile += concat(':', seed);
  for (uint32_t size = properties.min_subgroup_size; size <= properties.max_subgroup_size; size *= 2) {
    if (options.subgroup_sizes.empty() || std::ranges::count(options.subgroup_sizes, size))
      list.push_back({profile, size});
  }
}

std::vector<Configuration> choose_configurations(const SweepOptions& options) {
  std::vector<std::string> profiles = options.profiles;
  if (profiles.empty()) {
    profiles.emplace_back("cpu");
    for (const device::BuiltInProfile& profile : device::built_in_profiles())
      profiles.emplace_back(profile.name);
  }
  const uint32_t seed = options.seed != 0 ? options.seed : device::random_seed();
  std::vector<Configuration> list;
  for (const std::string& profile : profiles) add_configurations(profile, options, seed, list);
  if (list.empty()) throw std::runtime_error("none of these profiles has such a subgroup size");
  return list;
}

std::string_view last_lines(std::string_view text, int count) {
  size_t start = text.size();
  while (count-- >= 0 && start != 0 && start != std::string_view::npos) start = text.rfind('\n', start - 1);
  return start == std::string_view::npos || start == 0 ? text : text.substr(start + 1);
}

// Most faults show in many runs. Each is printed with the first, as is the output of the first command to
// fail.
void print_failures(const std::vector<Run>& runs) {
  std::set<std::string> seen;
  bool output_shown = false;
  for (const Run& run : runs) {
    std::string text;
    for (const std::string& finding : run.findings) {
      if (seen.insert(finding.substr(0, finding.find(" in shader "))).second) text += finding + '\n';
    }
    if (!run.failure.empty() && !std::exchange(output_shown, true)) text += last_lines(run.output, 12);
    if (text.empty()) continue;
    std::printf("Under %s with subgroups of %u:\n%s\n", run.configuration.profile_name().c_str(),
                run.configuration.subgroup_size, text.c_str());
  }
}

void print_table(const std::vector<Run>& runs) {
  std::printf("%-18s %8s  %-24s %8s %10s %17s\n", "profile", "subgroup", "result", "findings", "dispatches",
              "matrix operations");
  for (const Run& run : runs) {
    std::printf("%-18s %8u  %-24s %8zu %10" PRIu64 " %17" PRIu64 "\n",
                run.configuration.profile_name().c_str(), run.configuration.subgroup_size,
                run.verdict().c_str(), run.findings.size(), run.dispatches, run.matrix_operations);
  }
}

}  // namespace

int run_sweep(const SweepOptions& options) {
  const std::vector<Configuration> configurations = choose_configurations(options);
  std::vector<Run> runs;
  // A file that cannot be written should not cost a whole sweep.
  if (!options.junit.empty()) write_file(options.junit, to_junit(runs));
  for (const Configuration& configuration : configurations) {
    const Run& run = runs.emplace_back(run_command(options.command, configuration, options.timeout));
    std::fprintf(stderr, "[%zu/%zu] %s, subgroups of %u: %s in %.1f s\n", runs.size(), configurations.size(),
                 configuration.profile_name().c_str(), configuration.subgroup_size, run.verdict().c_str(),
                 run.seconds);
  }
  if (!options.junit.empty()) write_file(options.junit, to_junit(runs));

  std::puts("");
  print_failures(runs);
  print_table(runs);
  const auto failures = std::ranges::count_if(runs, &Run::failed);
  if (failures != 0) std::printf("\n%td of %zu runs failed. To reproduce:\n", failures, runs.size());
  for (const Run& run : runs) {
    if (run.failed()) std::printf("  %s\n", run.reproducer.c_str());
  }
  if (failures == 0 && !options.allow_idle &&
      std::ranges::all_of(runs, [](const Run& run) { return run.dispatches == 0; })) {
    std::puts("\nNo run dispatched anything on Tessera, so nothing was tested.");
    return 1;
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace tessera::tools
