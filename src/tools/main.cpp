// The `tessera` tool's command line.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "tools/commands.h"
#include "util/log.h"

namespace tessera::tools {
namespace {

std::string check_assignment(const std::string& text) {
  return text.find('=') == std::string::npos ? "'" + text + "' has no '='" : "";
}

CLI::IsMember subgroup_sizes() { return CLI::IsMember({"4", "8", "16", "32", "64", "128"}); }

CLI::App* add_compile(CLI::App& app, CompileCommand& command) {
  CLI::App* sub = app.add_subcommand("compile", "Compile shaders without running them, and show the result");
  CompileOptions& options = command.options;
  sub->add_option("files", command.files, "SPIR-V modules, or IR text in files named *.ir")->required();
  sub->add_option("-t,--target", command.target, "By default, the best that this host runs")
      ->transform(CLI::IsMember({"avx512", "avx2", "interp", "sm90"}, CLI::ignore_case));
  sub->add_option("-e,--entry", options.entry_point, "The entry point")->capture_default_str();
  sub->add_option("-s,--spec", command.specializations,
                  "Set a specialization constant: 3=64, 4=0.5 or 5=true")
      ->type_name("ID=VALUE")
      ->allow_extra_args(false)
      ->delimiter(',');
  sub->add_option("--subgroup-size", options.subgroup_size)->check(subgroup_sizes())->capture_default_str();
  sub->add_flag("--check", options.check, "Instrument as TESSERA_CHECK=1 does");
  sub->add_flag("--robust", options.robust_buffers, "Check buffer accesses on a GPU too");
  sub->add_option("-p,--print-after", command.print_after, "Print the IR after this pass, or after 'all'")
      ->type_name("PASS")
      ->allow_extra_args(false)
      ->delimiter(',');
  sub->add_flag("--ir", command.print_ir, "Print the IR that the back end receives");
  sub->add_flag("-S,--asm", command.print_assembly, "Print the assembly");
  sub->add_option("-o,--output", command.output, "Write the machine code (for sm90, an ELF module)");
  sub->add_flag("--time", options.debug.time, "Print the time that each pass takes");
  sub->add_flag("--validate", options.debug.validate, "Check the compiler's work after each pass");
  sub->add_flag("--spill", options.debug.spill, "Shrink the register files");
  return sub;
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App* sub = app.add_subcommand("bench", "Time checked kernels on any Vulkan driver");
  sub->add_option("patterns", options.patterns, "Run the benchmarks whose names contain one of these globs");
  sub->add_flag("--all", options.all, "Include sizes for GPUs, and more tiles and layouts");
  sub->add_flag("--list", options.list, "Only print the names");
  sub->add_flag("--csv", options.csv, "Print CSV, a line for each benchmark and driver");
  sub->add_option("--device", options.device,
                  "The device's number in 'tessera info'; by default, Tessera's first");
  sub->add_option("--seconds", options.seconds, "Time to spend on each benchmark")
      ->check(CLI::NonNegativeNumber);
  CLI::Option* against =
      sub->add_option("--against", options.against, "Compare with the driver of this manifest")
          ->type_name("MANIFEST")
          ->check(CLI::ExistingFile.description(""));
  sub->add_option("--peer-variant", options.peer_variants,
                  "Also run the peer with this variable; its best counts")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->check(check_assignment)
      ->needs(against);
  return sub;
}

CLI::App* add_sweep(CLI::App& app, SweepOptions& options) {
  CLI::App* sub =
      app.add_subcommand("sweep", "Run a test command under each profile and subgroup size, with checks on");
  sub->add_option("command", options.command, "The command and its arguments, after --")->required();
  sub->add_option("-p,--profile", options.profiles,
                  "Only these names or JSON files; 'cpu' stands for no profile")
      ->allow_extra_args(false)
      ->delimiter(',');
  sub->add_option("--subgroup-size", options.subgroup_sizes, "Only these sizes")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(subgroup_sizes());
  sub->add_option("--seed", options.seed, "For the scrambled profile; by default, a new one")
      ->check(CLI::PositiveNumber);
  sub->add_option("--timeout", options.timeout, "Stop a run after so many seconds")
      ->check(CLI::PositiveNumber);
  sub->add_flag("--allow-idle", options.allow_idle, "Succeed even if no run dispatched anything");
  sub->add_option("--junit", options.junit, "Write JUnit XML")->type_name("FILE");
  return sub;
}

int run(int argc, char** argv) {
  CLI::App app("Tessera, a compute-only Vulkan driver for CPUs and NVIDIA Hopper", "tessera");
  app.set_version_flag("--version", TESSERA_VERSION);
  app.require_subcommand(0, 1);
  CompileCommand compile_command;
  BenchOptions bench_options;
  SweepOptions sweep_options;
  const CLI::App* info =
      app.add_subcommand("info", "List the Vulkan devices and what they offer to compute work");
  const CLI::App* compile = add_compile(app, compile_command);
  const CLI::App* bench = add_bench(app, bench_options);
  const CLI::App* sweep = add_sweep(app, sweep_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  if (info->parsed()) return run_info();
  if (compile->parsed()) return run_compile(compile_command);
  if (bench->parsed()) return run_bench(bench_options);
  if (sweep->parsed()) return run_sweep(sweep_options);
  std::fputs(app.help().c_str(), stderr);
  return 2;
}

}  // namespace
}  // namespace tessera::tools

int main(int argc, char** argv) {
  try {
    return tessera::tools::run(argc, argv);
  } catch (const std::exception& error) {
    tessera::log_line(error.what());
    return 1;
  }
}
