#include "device/settings.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "util/log.h"
#include "util/text.h"

namespace tessera::device {
namespace {

constexpr DebugSwitch kDebugSwitches[] = {
    {"spirv", &DebugSwitches::spirv,
     "save each shader in the working directory, and print its specialization"},
    {"passes", &DebugSwitches::passes, "print the IR after every pass"},
    {"ir", &DebugSwitches::ir, "print the final IR"},
    {"asm", &DebugSwitches::assembly, "print the assembly"},
    {"stats", &DebugSwitches::stats, "print each shader's statistics and compile time"},
    {"time", &DebugSwitches::time, "print each pass's time"},
    {"validate", &DebugSwitches::validate, "check the IR after every pass, register allocation and hazards"},
    {"spill", &DebugSwitches::spill, "shrink the register files to force spills"},
    {"serialize", &DebugSwitches::serialize, "Hopper: wait for every instruction"},
    {"perf", &DebugSwitches::perf, "CPU: name generated code for perf, in /tmp/perf-PID.map"},
    {"nographs", &DebugSwitches::no_graphs, "Hopper: launch on streams, never as graphs"},
};

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

bool matches(std::string_view value, std::string_view lower_case) {
  return std::ranges::equal(value, lower_case,
                            [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

std::optional<uint32_t> parse_number(std::string_view value, uint32_t least, uint32_t most) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  const bool valid = error == std::errc() && end == value.data() + value.size();
  return valid && number >= least && number <= most ? std::optional(number) : std::nullopt;
}

std::optional<bool> parse_switch(std::string_view value) {
  if (value == "1" || matches(value, "true") || matches(value, "on")) return true;
  if (value == "0" || matches(value, "false") || matches(value, "off")) return false;
  return std::nullopt;
}

bool parse_device(std::string_view value, Settings& settings) {
  if (!matches(value, "cpu") && !matches(value, "hopper")) return false;
  settings.show_cpu = matches(value, "cpu");
  settings.show_hopper = !settings.show_cpu;
  return true;
}

bool parse_isa(std::string_view value, Settings& settings) {
  if (matches(value, "avx512")) settings.cpu_isa = Isa::avx512;
  if (matches(value, "avx2")) settings.cpu_isa = Isa::avx2;
  if (matches(value, "interp")) settings.cpu_isa = Isa::interp;
  return settings.cpu_isa.has_value();
}

bool parse_threads(std::string_view value, Settings& settings) {
  settings.threads = parse_number(value, 1, 1024);
  return settings.threads.has_value();
}

bool parse_subgroup_size(std::string_view value, Settings& settings) {
  const std::optional<uint32_t> size = parse_number(value, 4, 128);
  if (size && std::has_single_bit(*size)) settings.subgroup_size = size;
  return settings.subgroup_size.has_value();
}

bool parse_profile(std::string_view value, Settings& settings) {
  settings.profile = value;
  return true;
}

bool parse_check(std::string_view value, Settings& settings) {
  settings.check = parse_switch(value).value_or(false);
  return parse_switch(value).has_value();
}

bool parse_report(std::string_view value, Settings& settings) {
  settings.report_file = value;
  return true;
}

bool parse_cache(std::string_view value, Settings& settings) {
  const std::optional<bool> enabled = parse_switch(value);
  if (!enabled) settings.cache_directory = value;
  if (enabled == false) settings.cache_directory.clear();
  return true;
}

std::string debug_help() {
  std::string text = "TESSERA_DEBUG takes a comma-separated list of:";
  for (const DebugSwitch& entry : kDebugSwitches) {
    text += concat("\n  ", entry.name, std::string(11 - entry.name.size(), ' '), entry.meaning);
  }
  return text;
}

bool parse_debug(std::string_view value, Settings& settings) {
  bool wants_help = false;
  while (!value.empty()) {
    const size_t comma = std::min(value.find(','), value.size());
    const std::string_view word = trim(value.substr(0, comma));
    value.remove_prefix(std::min(comma + 1, value.size()));
    const auto* entry = std::ranges::find_if(
        kDebugSwitches, [&](const DebugSwitch& known) { return matches(word, known.name); });
    if (entry != std::end(kDebugSwitches)) {
      settings.debug.*entry->member = true;
    } else if (!word.empty()) {
      wants_help = true;
      if (!matches(word, "help")) settings.messages.push_back(concat("TESSERA_DEBUG: ignoring '", word, "'"));
    }
  }
  if (wants_help) settings.messages.push_back(debug_help());
  return true;
}

struct Variable {
  std::string_view name;
  std::string_view accepted;
  // Takes the value without surrounding spaces; returns whether it was understood.
  bool (*parse)(std::string_view value, Settings& settings);
};

constexpr Variable kVariables[] = {
    {"TESSERA_DEVICE", "cpu or hopper", parse_device},
    {"TESSERA_CPU_ISA", "avx512, avx2 or interp", parse_isa},
    {"TESSERA_THREADS", "a number from 1 to 1024", parse_threads},
    {"TESSERA_SUBGROUP_SIZE", "4, 8, 16, 32, 64 or 128", parse_subgroup_size},
    {"TESSERA_PROFILE", "a profile's name or a JSON file", parse_profile},
    {"TESSERA_CHECK", "0 or 1", parse_check},
    {"TESSERA_REPORT", "a file", parse_report},
    {"TESSERA_CACHE", "0 or a directory", parse_cache},
    {"TESSERA_DEBUG", "a comma-separated list of switches, or help", parse_debug},
};

// The XDG specification says to ignore a relative path.
std::string default_cache_directory(FunctionRef<const char*(const char*)> lookup) {
  if (const char* cache = lookup("XDG_CACHE_HOME"); cache && cache[0] == '/')
    return concat(cache, "/tessera");
  if (const char* home = lookup("HOME"); home && home[0] == '/') return concat(home, "/.cache/tessera");
  return {};
}

}  // namespace

std::span<const DebugSwitch> debug_switches() { return kDebugSwitches; }

Settings parse_settings(FunctionRef<const char*(const char*)> lookup) {
  Settings settings;
  settings.cache_directory = default_cache_directory(lookup);
  for (const Variable& variable : kVariables) {
    const char* text = lookup(std::string(variable.name).c_str());
    const std::string_view value = trim(text ? text : "");
    if (value.empty() || variable.parse(value, settings)) continue;
    settings.messages.push_back(
        concat(variable.name, ": ignoring '", value, "'; it takes ", variable.accepted));
  }
  return settings;
}

Settings read_settings() {
  // A set-user-ID program must not let its caller choose files for us to read and write.
  Settings settings = parse_settings([](const char* name) { return secure_getenv(name); });
  for (const std::string& message : settings.messages) log_line(message);
  return settings;
}

}  // namespace tessera::device
