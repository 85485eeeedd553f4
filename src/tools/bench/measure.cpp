// Finds how long one repetition of a workload takes.
#include "tools/bench/measure.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace tessera::bench {
namespace {

using namespace client;

constexpr const char* kCachesOff[] = {"TESSERA_CACHE=0", "MESA_SHADER_CACHE_DISABLE=true",
                                      "__GL_SHADER_DISK_CACHE=0"};

void set_variable(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  setenv(assignment.substr(0, equals).c_str(), assignment.substr(equals + 1).c_str(), 1);
}

void set_text(std::array<char, 256>& field, std::string_view text) {
  text.copy(field.data(), field.size() - 1);
}

class Batch {
 public:
  Batch(const Workload& work, uint32_t repetitions)
      : work_(work), repetitions_(repetitions), commands_(work.device, [&](VkCommandBuffer commands) {
          work.record(commands, work.submission == Submission::replayed ? repetitions : 1);
        }) {}

  void operator()() const {
    switch (work_.submission) {
      case Submission::replayed: commands_.run(); break;
      case Submission::recorded:
        work_.device.execute([&](VkCommandBuffer commands) { work_.record(commands, repetitions_); });
        break;
      case Submission::separate:
        for (uint32_t i = 0; i < repetitions_; ++i) commands_.run();
        break;
    }
  }

 private:
  const Workload& work_;
  uint32_t repetitions_;
  Commands commands_;
};

// Batches grow until they dwarf the cost of a submission. The fastest is the least disturbed.
double time_repetition(const Workload& work, double budget) {
  constexpr double kLongEnough = 0.004;
  constexpr uint32_t kMostRepetitions = 1024;
  double best = 0, spent = 0;
  for (uint32_t repetitions = 1;; repetitions *= 4) {
    const Batch batch(work, repetitions);
    spent += best = seconds_taken(batch);
    if (spent < budget && best < kLongEnough && repetitions < kMostRepetitions) continue;
    while (spent < budget) {
      const double seconds = seconds_taken(batch);
      best = std::min(best, seconds);
      spent += seconds;
    }
    return best / repetitions;
  }
}

}  // namespace

const Device& LocalRunner::device() {
  if (device_) return *device_;
  std::ranges::for_each(kCachesOff, set_variable);
  std::ranges::for_each(setup_.environment, set_variable);
  instance_.emplace();
  return device_.emplace(*instance_, instance_->choose_device(setup_.device));
}

Measurement LocalRunner::measure(const Benchmark& benchmark) {
  Measurement result;
  try {
    const VkPhysicalDeviceProperties& properties = device().capabilities().properties;
    result.opened = true;
    set_text(result.device, properties.deviceName);
    Workload work(device());
    benchmark.prepare(work);
    const double usual = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 0.06 : 0.3;
    result.seconds = time_repetition(work, setup_.seconds.value_or(usual));
    result.amount = work.amount;
    result.compile_seconds = work.compile_seconds();
    result.status = Measurement::Status::measured;
  } catch (const NotSupported& reason) {
    result.status = Measurement::Status::not_supported;
    set_text(result.reason, reason.what());
  } catch (const std::runtime_error& error) {
    set_text(result.reason, error.what());
    device_.reset();  // It may be lost.
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  result.peak_kibibytes = usage.ru_maxrss;
  return result;
}

void ChildRunner::start() {
  int sockets[2];
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 || (child_ = fork()) < 0) {
    child_ = 0;
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  socket_ = sockets[child_ ? 0 : 1];
  close(sockets[child_ ? 1 : 0]);
  if (child_) return;

  LocalRunner runner(setup_);
  for (size_t index = 0; recv(socket_, &index, sizeof index, MSG_WAITALL) == sizeof index;) {
    const Measurement result = runner.measure(catalog_[index]);
    send(socket_, &result, sizeof result, MSG_NOSIGNAL);
  }
  _exit(0);
}

void ChildRunner::stop() {
  if (!child_) return;
  // Later children hold copies of this socket, so closing it would not be noticed.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  waitpid(std::exchange(child_, 0), nullptr, 0);
}

Measurement ChildRunner::measure(size_t index) {
  if (!child_) start();
  Measurement result;
  send(socket_, &index, sizeof index, MSG_NOSIGNAL);
  if (recv(socket_, &result, sizeof result, MSG_WAITALL) == sizeof result) return result;
  stop();
  Measurement crash{.opened = true};
  set_text(crash.reason, "the process crashed");
  return crash;
}

}  // namespace tessera::bench
