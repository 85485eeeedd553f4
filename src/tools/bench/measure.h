// Times benchmarks on one driver, in this process or in a child.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tools/bench/catalog.h"

namespace tessera::bench {

// Plain bytes, so that it can pass between processes.
struct Measurement {
  enum class Status : uint8_t { measured, not_supported, failed };

  Status status = Status::failed;
  bool opened = false;  // whether there was a device to try
  double seconds = 0;   // for one repetition, in the fastest batch
  double amount = 0;
  double compile_seconds = 0;
  long peak_kibibytes = 0;  // of the process, so far
  std::array<char, 256> device{};
  std::array<char, 256> reason{};
};

struct Setup {
  std::optional<uint32_t> device;
  // To spend on each benchmark; by default, more on a GPU, whose clocks take time to rise.
  std::optional<double> seconds;
  // NAME=VALUE, set before the driver is loaded.
  std::vector<std::string> environment;
};

class LocalRunner {
 public:
  explicit LocalRunner(Setup setup) : setup_(std::move(setup)) {}
  Measurement measure(const Benchmark& benchmark);

 private:
  const client::Device& device();

  Setup setup_;
  std::optional<client::Instance> instance_;
  std::optional<client::Device> device_;
};

// Drivers read their settings once in a process, so each that is compared gets its own. A crash costs only
// one measurement.
class ChildRunner {
 public:
  ChildRunner(const Catalog& catalog, Setup setup) : catalog_(catalog), setup_(std::move(setup)) {}
  ChildRunner(const ChildRunner&) = delete;
  ChildRunner& operator=(const ChildRunner&) = delete;
  ~ChildRunner() { stop(); }

  Measurement measure(size_t index);

 private:
  void start();
  void stop();

  const Catalog& catalog_;
  Setup setup_;
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace tessera::bench
