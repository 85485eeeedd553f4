// The TESSERA_* environment variables. Nothing else in the driver reads them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tessera/kernel.h"
#include "util/function_ref.h"

namespace tessera::device {

struct DebugSwitches {
  bool spirv = false;
  bool passes = false;
  bool ir = false;
  bool assembly = false;
  bool stats = false;
  bool time = false;
  bool validate = false;
  bool spill = false;
  bool serialize = false;
  bool perf = false;
  bool no_graphs = false;
};

struct Settings {
  bool show_cpu = true;
  bool show_hopper = true;
  std::optional<Isa> cpu_isa;
  std::optional<uint32_t> threads;
  std::optional<uint32_t> subgroup_size;
  std::string profile;  // a name or a file; empty for none
  bool check = false;
  std::string report_file;      // where checked mode also appends its findings and counts
  std::string cache_directory;  // empty for no disk cache
  DebugSwitches debug;

  // For the user: values that were not understood, and so ignored, and help that was asked for.
  std::vector<std::string> messages;
};

struct DebugSwitch {
  std::string_view name;
  bool DebugSwitches::*member;
  std::string_view meaning;
};

std::span<const DebugSwitch> debug_switches();

// `lookup` gives a variable's value, or null.
Settings parse_settings(FunctionRef<const char*(const char*)> lookup);

// From the process's environment. Prints the messages to stderr.
Settings read_settings();

}  // namespace tessera::device
