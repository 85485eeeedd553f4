// Prints measurements as they arrive, as a table or as CSV, and a summary of the ratios.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/bench/measure.h"

namespace tessera::bench {

class Report {
 public:
  explicit Report(bool csv) : csv_(csv) {}

  void add(const Benchmark& benchmark, const Measurement& ours, const std::optional<Measurement>& peer);
  void finish() const;

 private:
  struct Ratio {
    double value;
    std::string name;
  };

  void print_heading(const Measurement& ours, const std::optional<Measurement>& peer) const;
  void compare(const Benchmark& benchmark, const Measurement& ours, const Measurement& peer);

  bool csv_;
  bool started_ = false;
  std::map<std::string, std::vector<Ratio>> ratios_;
  long our_peak_ = 0, peer_peak_ = 0;
};

}  // namespace tessera::bench
