// Starts the command, waits for it, and reads what the driver reported from it.
#include "tools/sweep/run.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <system_error>
#include <thread>

#include "util/files.h"
#include "util/text.h"

namespace tessera::sweep {
namespace {

using Clock = std::chrono::steady_clock;

class TemporaryFile {
 public:
  TemporaryFile()
      : path(std::filesystem::absolute(std::filesystem::temp_directory_path() / "tessera-XXXXXX")) {
    const int descriptor = mkstemp(path.data());
    if (descriptor < 0) throw std::system_error(errno, std::generic_category(), path);
    close(descriptor);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path.c_str()); }

  std::string path;
};

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("%+,-./:=@_", c); };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

// Returns the assignments as a shell would take them.
std::string set_environment(const Configuration& configuration) {
  std::string assignments;
  const auto set = [&](const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    if (!value.empty()) assignments += concat(name, '=', shell_word(value), ' ');
  };
  // Unless the user has chosen the drivers, keep the command from picking a real GPU.
  if (!std::getenv("VK_DRIVER_FILES") && !std::getenv("VK_ICD_FILENAMES"))
    set("VK_LOADER_DRIVERS_SELECT", "tessera*");
  setenv("TESSERA_DEVICE", "cpu", 1);
  set("TESSERA_CHECK", "1");
  set("TESSERA_PROFILE", configuration.profile);
  set("TESSERA_SUBGROUP_SIZE", concat(configuration.subgroup_size));
  return assignments;
}

// With `own_group`, all that it starts can be stopped with it, but Ctrl-C no longer reaches it.
pid_t start(std::vector<std::string> command, const std::string& output, bool own_group) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_APPEND, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, own_group ? POSIX_SPAWN_SETPGROUP : 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), concat("cannot run ", command[0]));
  return child;
}

std::string wait_for(pid_t child, std::optional<double> timeout) {
  const Clock::time_point started = Clock::now();
  int status = 0;
  while (waitpid(child, &status, timeout ? WNOHANG : 0) == 0) {
    if (std::chrono::duration<double>(Clock::now() - started).count() > *timeout) {
      kill(-child, SIGKILL);
      waitpid(child, nullptr, 0);
      return "timed out";
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (WIFSIGNALED(status)) return concat("signal ", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : concat("exit status ", WEXITSTATUS(status));
}

void read_report(const std::string& path, Run& run) {
  std::istringstream lines(read_file(path));
  for (std::string kind, rest; lines >> kind && std::getline(lines >> std::ws, rest);) {
    uint64_t dispatches = 0, matrix_operations = 0;
    if (kind == "finding") run.findings.push_back(rest);
    if (kind == "ran") std::istringstream(rest) >> dispatches >> matrix_operations;
    run.dispatches += dispatches;
    run.matrix_operations += matrix_operations;
  }
}

}  // namespace

std::string Run::verdict() const {
  if (!failure.empty()) return concat("FAILED (", failure, ')');
  if (!findings.empty()) return "FAILED (findings)";
  return dispatches == 0 ? "nothing ran" : "passed";
}

Run run_command(const std::vector<std::string>& command, const Configuration& configuration,
                std::optional<double> timeout) {
  const TemporaryFile output, report;
  Run run{.configuration = configuration, .reproducer = set_environment(configuration)};
  for (const std::string& word : command) run.reproducer += shell_word(word) + ' ';
  run.reproducer.pop_back();
  setenv("TESSERA_REPORT", report.path.c_str(), 1);

  const Clock::time_point started = Clock::now();
  run.failure = wait_for(start(command, output.path, timeout.has_value()), timeout);
  run.seconds = std::chrono::duration<double>(Clock::now() - started).count();
  run.output = read_file(output.path);
  read_report(report.path, run);
  return run;
}

}  // namespace tessera::sweep
