// One run of the user's command, in checked mode, under one profile and subgroup size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tessera::sweep {

struct Configuration {
  std::string profile;  // empty for none
  uint32_t subgroup_size;

  std::string profile_name() const { return profile.empty() ? "cpu" : profile; }
};

struct Run {
  Configuration configuration;
  std::string failure;  // how the command ended; empty if it succeeded
  std::string output;
  std::vector<std::string> findings;
  uint64_t dispatches = 0;
  uint64_t matrix_operations = 0;
  double seconds = 0;
  // A shell command that does the same.
  std::string reproducer;

  bool failed() const { return !failure.empty() || !findings.empty(); }
  std::string verdict() const;
};

// Throws if the command cannot be started.
Run run_command(const std::vector<std::string>& command, const Configuration& configuration,
                std::optional<double> timeout);

std::string to_junit(const std::vector<Run>& runs);

}  // namespace tessera::sweep
