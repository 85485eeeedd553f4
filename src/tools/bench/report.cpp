// The text that `tessera bench` prints.
#include "tools/bench/report.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

namespace tessera::bench {
namespace {

using Status = Measurement::Status;

const char* unit_name(Unit unit) {
  constexpr const char* kNames[] = {"FLOP/s", "OP/s", "B/s", "item/s", ""};
  return kNames[static_cast<int>(unit)];
}

// Three digits and an SI prefix.
std::string scaled(double value, const char* unit) {
  constexpr const char* kPrefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (value *= 1e9; value >= 999.5 && prefix + 1 < std::size(kPrefixes); ++prefix) value /= 1000;
  char text[32];
  std::snprintf(text, sizeof text, "%.*f %s%s", (value < 99.95) + (value < 9.995), value, kPrefixes[prefix],
                unit);
  return text;
}

void print_cells(Unit unit, const Measurement& m) {
  if (m.status != Status::measured) {
    std::printf(" %9s %13s %9s", m.status == Status::failed ? "FAILED" : "skipped", "", "");
    return;
  }
  std::printf(" %9s %13s %9s", scaled(m.seconds, "s").c_str(),
              unit == Unit::latency ? "" : scaled(m.amount / m.seconds, unit_name(unit)).c_str(),
              m.compile_seconds > 0 ? scaled(m.compile_seconds, "s").c_str() : "");
}

void print_csv(const Benchmark& benchmark, const Measurement& m) {
  constexpr const char* kStatuses[] = {"measured", "skipped", "failed"};
  std::printf("%s,\"%s\",%s,%g,%g,%s,%g\n", benchmark.name.c_str(), m.device.data(),
              kStatuses[static_cast<int>(m.status)], m.seconds, m.seconds > 0 ? m.amount / m.seconds : 0,
              unit_name(benchmark.unit), m.compile_seconds);
}

}  // namespace

void Report::print_heading(const Measurement& ours, const std::optional<Measurement>& peer) const {
  if (csv_) {
    std::puts("benchmark,device,status,seconds,rate,unit,compile_seconds");
    return;
  }
  std::printf("Device: %s\n", ours.device.data());
  if (peer) std::printf("Peer:   %s\n", peer->device.data());
  std::printf("Each result is checked against a reference computed on the host.\n\n");
  std::printf("%-42s %9s %13s %9s", "benchmark", "time", "rate", "compile");
  if (peer) std::printf(" | %9s %13s %9s | %8s %8s", "peer time", "rate", "compile", "speed-up", "compile");
  std::puts("");
}

void Report::compare(const Benchmark& benchmark, const Measurement& ours, const Measurement& peer) {
  our_peak_ = std::max(our_peak_, ours.peak_kibibytes);
  peer_peak_ = std::max(peer_peak_, peer.peak_kibibytes);
  if (ours.status != Status::measured || peer.status != Status::measured) return;
  const auto note = [&](const std::string& group, double ratio) {
    ratios_[group].push_back({ratio, benchmark.name});
    std::printf(" %7.2fx", ratio);
  };
  note(benchmark.name.substr(0, benchmark.name.find('.')), peer.seconds / ours.seconds);
  if (ours.compile_seconds > 0) note("compile", peer.compile_seconds / ours.compile_seconds);
}

void Report::add(const Benchmark& benchmark, const Measurement& ours,
                 const std::optional<Measurement>& peer) {
  if (!std::exchange(started_, true)) print_heading(ours, peer);
  if (csv_) {
    print_csv(benchmark, ours);
    if (peer) print_csv(benchmark, *peer);
  } else {
    std::printf("%-42s", benchmark.name.c_str());
    print_cells(benchmark.unit, ours);
    if (peer) {
      std::printf(" |");
      print_cells(benchmark.unit, *peer);
      std::printf(" |");
      compare(benchmark, ours, *peer);
    }
    if (ours.status != Status::measured) std::printf(" %s", ours.reason.data());
    if (peer && peer->status == Status::failed) std::printf(" peer: %s", peer->reason.data());
    std::puts("");
  }
  std::fflush(stdout);
}

void Report::finish() const {
  if (ratios_.empty()) return;
  std::printf("\n%-10s %5s %15s %8s\n", "group", "count", "geometric mean", "least");
  for (const auto& [group, ratios] : ratios_) {
    double logarithms = 0;
    for (const Ratio& ratio : ratios) logarithms += std::log(ratio.value);
    const Ratio& least = *std::ranges::min_element(ratios, {}, &Ratio::value);
    std::printf("%-10s %5zu %14.2fx %7.2fx  %s\n", group.c_str(), ratios.size(),
                std::exp(logarithms / static_cast<double>(ratios.size())), least.value, least.name.c_str());
  }
  std::printf("Peak memory, with the benchmarks' data: %ld MiB; the peer's: %ld MiB.\n", our_peak_ >> 10,
              peer_peak_ >> 10);
}

}  // namespace tessera::bench
