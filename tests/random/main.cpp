// Runs random shaders on the Vulkan device that the environment selects, and compares them with the
// interpreter's results for the IR as it was read, before any pass. Child processes do the work, so that a
// crash, a hang or a GPU fault is a finding like any other, and can be minimised.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <random>

#include "compiler/interp/interpreter.h"
#include "compiler/spirv/read.h"
#include "conformance/shader.h"
#include "random/generator.h"
#include "tools/client/pipeline.h"
#include "util/text.h"

namespace tessera::random {
namespace {

constexpr unsigned kSecondsPerShader = 30;
constexpr int kSkipped = 77;

// A child's exit status; one that a signal ended has kSignalled plus its number.
enum Outcome : int { kAgrees, kNoDevice, kDiffers, kDriverError, kBadShader, kSignalled };

struct Options {
  uint32_t first = 0;
  uint32_t count = 100;
  std::string device;
  bool minimize = false;
  bool print = false;
};

// What the children tell their parent.
struct Progress {
  uint32_t seed;
  uint32_t min_subgroup_size;
  uint32_t max_subgroup_size;
};

std::string plain(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source[i] == kOpen) i = source.find(kOr, i);
    if (source[i] != kOr && source[i] != kClose) text += source[i];
  }
  return text;
}

struct Data {
  explicit Data(const RandomShader& shader)
      : input(kInputWords), results(kCounters + kWorkgroups * shader.invocations * kWordsPerInvocation) {
    std::mt19937 random(1);
    for (uint32_t& word : input) word = random();
  }

  std::vector<uint32_t> input;
  std::vector<uint32_t> results;
  std::array<client::Word, 4> pushed{5U, 0x9e3779b9U, 77U, 2U};
};

std::vector<uint32_t> interpret(const RandomShader& shader, std::span<const uint32_t> spirv) {
  Data data(shader);
  const interp::Binding buffers[] = {
      {.binding = 0, .memory = std::as_writable_bytes(std::span(data.input))},
      {.binding = 1, .memory = std::as_writable_bytes(std::span(data.results))}};
  interp::run(spirv::read(spirv, {.subgroup_size = shader.subgroup_size}),
              {std::as_bytes(std::span(data.pushed)), buffers, {kWorkgroups, 1, 1}});
  return data.results;
}

std::vector<uint32_t> dispatch(const client::Device& device, const RandomShader& shader,
                               std::span<const uint32_t> spirv) {
  const Data data(shader);
  const client::Buffer input(device, std::as_bytes(std::span(data.input)), client::Placement::host);
  const client::Buffer results(device, std::as_bytes(std::span(data.results)), client::Placement::host);
  const client::Descriptor descriptors[] = {input.storage(), results.storage()};
  const client::Pipeline pipeline(
      device, {.spirv = spirv, .descriptors = descriptors, .subgroup_size = shader.subgroup_size});
  device.execute([&](VkCommandBuffer commands) { pipeline.dispatch(commands, {kWorkgroups}, data.pushed); });
  return results.read<uint32_t>();
}

Outcome check(const client::Device& device, const RandomShader& shader) {
  alarm(kSecondsPerShader);
  Outcome on_error = kBadShader;
  try {
    const std::vector<uint32_t> spirv = conformance::to_spirv(plain(shader.source));
    const std::vector<uint32_t> expected = interpret(shader, spirv);
    on_error = kDriverError;
    return dispatch(device, shader, spirv) == expected ? kAgrees : kDiffers;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return on_error;
  }
}

int in_child(const Options& options, FunctionRef<Outcome(const client::Device&)> work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    try {
      const client::Instance instance;
      const client::Device device(instance, instance.choose_device());
      const std::string_view name = device.capabilities().properties.deviceName;
      _exit(name.find(options.device) == std::string_view::npos ? kNoDevice : work(device));
    } catch (const std::exception&) {
      _exit(kNoDevice);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

size_t closing(std::string_view source, size_t open) {
  for (size_t depth = 0;; ++open) {
    depth += source[open] == kOpen;
    if (source[open] == kClose && --depth == 0) return open;
  }
}

// Simplifies each part, outermost first, for as long as the shader still fails, and prints the result.
void shrink(RandomShader shader, FunctionRef<bool(const RandomShader&)> still_fails) {
  for (size_t size = 0; size != shader.source.size();) {
    size = shader.source.size();
    for (size_t open = 0; (open = shader.source.find(kOpen, open)) != std::string::npos;) {
      RandomShader smaller = shader;
      const std::string simpler = shader.source.substr(open + 1, shader.source.find(kOr, open) - open - 1);
      smaller.source.replace(open, closing(shader.source, open) + 1 - open, simpler);
      if (still_fails(smaller)) {
        shader = smaller;
      } else {
        ++open;
      }
    }
  }
  std::puts(plain(shader.source).c_str());
  std::fflush(stdout);
}

// Opening a GPU takes a second, so a wrong result, which does the process no harm, is shrunk in one child.
void minimize(const Options& options, const RandomShader& shader, int outcome) {
  if (outcome == kDiffers) {
    in_child(options, [&](const client::Device& device) {
      shrink(shader, [&](const RandomShader& smaller) { return check(device, smaller) == kDiffers; });
      return kAgrees;
    });
    return;
  }
  shrink(shader, [&](const RandomShader& smaller) {
    return outcome == in_child(options, [&](const client::Device& device) {
             close(STDERR_FILENO);
             return check(device, smaller);
           });
  });
}

std::string describe(int outcome) {
  if (outcome == kDiffers) return "differs from the interpreter";
  if (outcome == kDriverError) return "the driver reported an error";
  if (outcome == kBadShader) return "could not be compiled to SPIR-V or interpreted";
  return outcome == kSignalled + SIGALRM ? "timed out" : concat("crashed with signal ", outcome - kSignalled);
}

int run(const Options& options) {
  void* pages = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Progress& progress = *new (pages) Progress{options.first};
  auto current = [&] {
    return generate(progress.seed, progress.min_subgroup_size, progress.max_subgroup_size);
  };
  const uint32_t end = options.first + options.count;
  // glslang builds its tables once, for all the children.
  conformance::to_spirv("void main() {}");
  uint32_t failures = 0;
  for (; progress.seed < end; ++progress.seed) {
    const int outcome = in_child(options, [&](const client::Device& device) {
      progress.min_subgroup_size = device.capabilities().vulkan13.minSubgroupSize;
      progress.max_subgroup_size = device.capabilities().vulkan13.maxSubgroupSize;
      for (; progress.seed < end; ++progress.seed) {
        if (options.print) std::fputs(plain(current().source).c_str(), stderr);
        if (const Outcome result = check(device, current()); result != kAgrees) return result;
      }
      return kAgrees;
    });
    if (outcome == kAgrees) break;
    if (outcome == kNoDevice) {
      std::puts("Skipped: there is no such device here.");
      return failures == 0 ? kSkipped : 1;
    }
    ++failures;
    const RandomShader shader = current();
    std::printf("seed %u, subgroup size %u: %s\n", progress.seed, shader.subgroup_size,
                describe(outcome).c_str());
    if (options.minimize) minimize(options, shader, outcome);
  }
  std::printf("%u of %u shaders failed.\n", failures, options.count);
  return failures != 0;
}

}  // namespace
}  // namespace tessera::random

int main(int argc, char** argv) {
  tessera::random::Options options;
  CLI::App app("Compares random shaders on a Vulkan device with Tessera's interpreter.");
  app.add_option("--first", options.first, "The first seed");
  app.add_option("--count", options.count, "How many shaders")->capture_default_str();
  app.add_option("--only-on", options.device, "Skip unless the device's name has this in it");
  app.add_flag("--minimize", options.minimize, "Shrink each failing shader, and print it");
  app.add_flag("--print", options.print, "Print each shader before it runs");
  CLI11_PARSE(app, argc, argv);
  return tessera::random::run(options);
}
