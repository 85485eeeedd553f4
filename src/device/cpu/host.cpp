#include "device/cpu/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "util/bits.h"

namespace tessera::cpu {
namespace {

// What follows the key and its colon, on the first line that starts with the key.
std::string read_field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key))
      return line.substr(std::min(line.find_first_not_of(" \t:", key.size()), line.size()));
  }
  return {};
}

// The leading positive numbers of a file: "max" and -1 both mean no limit.
std::vector<uint64_t> read_limits(const std::string& path) {
  std::ifstream file(path);
  std::vector<uint64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(static_cast<uint64_t>(number));
  return numbers;
}

// Our cgroup (version 2) and its ancestors, each of which may set a limit.
std::vector<std::string> cgroup_directories() {
  const std::string root = "/sys/fs/cgroup";
  std::vector<std::string> directories{root};
  for (std::string path = read_field("/proc/self/cgroup", "0::"); path.size() > 1 && path[0] == '/';
       path.resize(path.rfind('/'))) {
    directories.push_back(root + path);
  }
  return directories;
}

uint64_t affinity_size() {
  std::vector<cpu_set_t> mask(8);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  return sched_getaffinity(0, bytes, mask.data()) == 0 ? CPU_COUNT_S(bytes, mask.data()) : 1;
}

}  // namespace

uint32_t usable_threads() {
  uint64_t threads = affinity_size();
  for (const std::string& directory : cgroup_directories()) {
    const std::vector<uint64_t> quota = read_limits(directory + "/cpu.max");
    if (quota.size() == 2) threads = std::min(threads, divide_up(quota[0], quota[1]));
  }
  const std::vector<uint64_t> quota = read_limits("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  const std::vector<uint64_t> period = read_limits("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  if (!quota.empty() && !period.empty()) threads = std::min(threads, divide_up(quota[0], period[0]));
  return static_cast<uint32_t>(threads);
}

uint64_t total_memory() {
  auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const std::string& directory : cgroup_directories()) {
    for (uint64_t limit : read_limits(directory + "/memory.max")) bytes = std::min(bytes, limit);
  }
  for (uint64_t limit : read_limits("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
    bytes = std::min(bytes, limit);
  return bytes;
}

uint64_t available_memory() {
  const std::string kibibytes = read_field("/proc/meminfo", "MemAvailable");
  return kibibytes.empty() ? total_memory() : std::strtoull(kibibytes.c_str(), nullptr, 10) << 10;
}

std::string processor_name() {
  const std::string name = read_field("/proc/cpuinfo", "model name");
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

}  // namespace tessera::cpu
