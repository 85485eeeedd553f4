// `tessera bench`: runs each benchmark on the selected driver, and straight afterwards on its peer.
#include <algorithm>
#include <cstdio>
#include <deque>

#include "tools/bench/report.h"
#include "tools/commands.h"

namespace tessera::tools {
namespace {

using namespace bench;

// The peer at its best, in run time and in compile time.
Measurement measure_peer(std::deque<ChildRunner>& variants, size_t index) {
  Measurement best = variants.front().measure(index);
  for (size_t i = 1; i < variants.size(); ++i) {
    const Measurement other = variants[i].measure(index);
    if (other.status != Measurement::Status::measured) continue;
    if (best.status != Measurement::Status::measured) best = other;
    best.seconds = std::min(best.seconds, other.seconds);
    best.compile_seconds = std::min(best.compile_seconds, other.compile_seconds);
  }
  return best;
}

}  // namespace

int run_bench(const BenchOptions& options) {
  const Catalog catalog = select_benchmarks(options.patterns, options.all);
  if (options.list) {
    for (const Benchmark& benchmark : catalog) std::puts(benchmark.name.c_str());
    return 0;
  }

  const Setup setup{options.device, options.seconds};
  LocalRunner alone(setup);
  ChildRunner beside_peer(catalog, setup);
  std::deque<ChildRunner> peers;
  if (!options.against.empty()) {
    const std::vector<std::string> selection{"VK_DRIVER_FILES=" + options.against,
                                             "VK_LOADER_DRIVERS_SELECT=*"};
    peers.emplace_back(catalog, Setup{{}, options.seconds, selection});
    for (const std::string& variable : options.peer_variants) {
      peers.emplace_back(catalog, Setup{{}, options.seconds, {selection[0], selection[1], variable}});
    }
  }

  Report report(options.csv);
  bool failed = false;
  for (size_t i = 0; i < catalog.size(); ++i) {
    const Measurement ours = peers.empty() ? alone.measure(catalog[i]) : beside_peer.measure(i);
    const auto peer = peers.empty() ? std::nullopt : std::optional(measure_peer(peers, i));
    if (!ours.opened) throw std::runtime_error(ours.reason.data());
    if (peer && !peer->opened) throw std::runtime_error(options.against + ": " + peer->reason.data());
    report.add(catalog[i], ours, peer);
    failed = failed || ours.status == Measurement::Status::failed;
  }
  report.finish();
  return failed ? 1 : 0;
}

}  // namespace tessera::tools
