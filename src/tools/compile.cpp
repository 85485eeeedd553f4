// `tessera compile`: runs the compiler on files, and prints what it made.
#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "tools/commands.h"
#include "util/files.h"
#include "util/log.h"
#include "util/text.h"

namespace tessera::tools {
namespace {

template <class Number, class... Base>
bool parse_number(std::string_view text, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc{} && end == text.data() + text.size();
}

std::optional<uint64_t> parse_constant(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  if (uint64_t bits = 0; text.starts_with("0x") && parse_number(text.substr(2), bits, 16)) return bits;
  if (int64_t integer = 0; parse_number(text, integer)) return integer;
  if (float real = 0; parse_number(text, real)) return std::bit_cast<uint32_t>(real);
  return std::nullopt;
}

Specialization parse_specialization(std::string_view text) {
  const size_t equals = text.find('=');
  if (uint32_t id = 0; equals != std::string_view::npos && parse_number(text.substr(0, equals), id)) {
    if (const auto bits = parse_constant(text.substr(equals + 1))) return {id, *bits};
  }
  throw std::runtime_error(concat("--spec: '", text, "' is not like 3=64, 4=0.5, 5=true or 6=0x3c00"));
}

Target choose_target(std::string_view name) {
  Target host = host_target();
  host.matrix_shapes = matrix_shapes(host.isa);
  for (const auto& [known, isa] : {std::pair{"avx512", Isa::avx512},
                                   {"avx2", Isa::avx2},
                                   {"interp", Isa::interp},
                                   {"sm90", Isa::sm90}}) {
    if (name == known && isa != host.isa) return {.isa = isa, .matrix_shapes = matrix_shapes(isa)};
  }
  return host;
}

// Says what a file is, where that is a common mistake for SPIR-V.
std::vector<uint32_t> as_spirv(const std::string& bytes) {
  const auto mentions = [&](const char* word) { return bytes.find(word) != std::string::npos; };
  if (bytes.empty()) throw CompileError("the file is empty");
  if (!mentions("\x03\x02\x23\x07") && !mentions("\x07\x23\x02\x03")) {
    if (mentions("#version"))
      throw CompileError("this is GLSL; compile it first, with glslang --target-env vulkan1.3");
    if (mentions("OpMemoryModel"))
      throw CompileError("this is SPIR-V assembly; assemble it first, with spirv-as");
    throw CompileError("this is not SPIR-V, and only files named *.ir are read as IR");
  }
  if (bytes.size() % 4 != 0) throw CompileError("the module is cut short: its size is not a multiple of 4");
  std::vector<uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

void print_summary(const std::string& file, const Kernel& kernel, double milliseconds) {
  std::string line = concat(file, ": ", kernel.code.size(), " bytes");
  for (const Statistic& statistic : kernel.statistics)
    line += concat(", ", statistic.name, ' ', statistic.value);
  std::printf("%s; %.2f ms\n", line.c_str(), milliseconds);
}

void compile_file(const std::string& file, const CompileCommand& command, const CompileOptions& options) {
  const std::string contents = read_file(file);
  const auto start = std::chrono::steady_clock::now();
  const Kernel kernel =
      file.ends_with(".ir") ? compile_ir(contents, options) : compile(as_spirv(contents), options);
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;

  if (command.print_ir) std::fputs(kernel.ir.c_str(), stdout);
  if (command.print_assembly) std::fputs(kernel.assembly.c_str(), stdout);
  print_summary(file, kernel, taken.count());
  if (!command.output.empty()) {
    write_file(command.output, {reinterpret_cast<const char*>(kernel.code.data()), kernel.code.size()});
  }
}

bool check_pass_names(const std::vector<std::string>& asked, const std::vector<std::string>& ran) {
  for (const std::string& pass : asked) {
    if (pass == "all" || std::ranges::count(ran, pass)) continue;
    std::string names;
    for (const std::string& name : ran) names += concat(names.empty() ? "" : ", ", name);
    log_line(concat("--print-after: no pass called '", pass, "' ran; these did: ", names));
    return false;
  }
  return true;
}

}  // namespace

int run_compile(const CompileCommand& command) {
  if (!command.output.empty() && command.files.size() > 1)
    throw std::runtime_error("--output takes one input");
  CompileOptions options = command.options;
  options.target = choose_target(command.target);
  options.max_shared_memory = UINT32_MAX;
  options.keep_text = command.print_ir || command.print_assembly;
  for (const std::string& text : command.specializations)
    options.specializations.push_back(parse_specialization(text));

  std::vector<std::string> passes;
  if (!command.print_after.empty()) {
    options.debug.wants_dump = [&](std::string_view pass) {
      if (!std::ranges::count(passes, pass)) passes.emplace_back(pass);
      return std::ranges::count(command.print_after, pass) || std::ranges::count(command.print_after, "all");
    };
    options.debug.dump = [](std::string_view pass, std::string_view ir) {
      std::fputs(concat("; after ", pass, '\n', ir).c_str(), stdout);
    };
  }

  bool compiled = true;
  for (const std::string& file : command.files) {
    try {
      compile_file(file, command, options);
    } catch (const CompileError& error) {
      log_line(concat(file, ": ", error.what()));
      compiled = false;
    }
  }
  return compiled && check_pass_names(command.print_after, passes) ? 0 : 1;
}

}  // namespace tessera::tools
