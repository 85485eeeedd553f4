#include "fuzz/targets.h"

#include <xxhash.h>

#include <cstring>
#include <stdexcept>
#include <string>

#include "compiler/ir/text.h"
#include "compiler/ir/walk.h"
#include "compiler/spirv/read.h"
#include "vulkan/kernel_codec.h"

namespace tessera::fuzz {
namespace {

std::vector<uint32_t> as_words(std::span<const uint8_t> bytes) {
  std::vector<uint32_t> words(bytes.size() / 4);
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), words.size() * 4);
  return words;
}

CompileOptions options_for(uint64_t choice) {
  constexpr Isa kIsas[] = {Isa::avx512, Isa::avx2, Isa::sm90, Isa::interp};
  const Isa isa = kIsas[choice % 4];
  CompileOptions options;
  options.target = {isa, isa == Isa::avx512 && (choice & 4) != 0 ? kVnni | kBf16 | kVbmi : 0,
                    matrix_shapes(isa)};
  options.robust_buffers = (choice & 8) != 0;
  if (isa != Isa::sm90 && (choice & 16) != 0) options.subgroup_size = 4U << choice / 32 % 6;
  options.debug.validate = true;
  return options;
}

// The compiler's checks on its own work throw CompileError too.
bool is_compilers_fault(Input kind, std::string_view message) {
  for (std::string_view start :
       {"invalid IR after", "register allocation is wrong", "SM90 hazard", "SM90 instruction"}) {
    if (message.starts_with(start)) return true;
  }
  // Whatever the reader accepts must be lowered, except the built-ins that only a GPU has.
  return kind == Input::spirv && message.find("has no instruction") != message.npos &&
         message.find("processor_info") == message.npos;
}

bool compiles(Input kind, std::span<const uint8_t> input) {
  const CompileOptions options = options_for(XXH3_64bits(input.data(), input.size()));
  try {
    const Kernel kernel = kind == Input::spirv ? compile(as_words(input), options)
                                               : compile_ir(std::string(input.begin(), input.end()), options);
    return !kernel.code.empty();
  } catch (const CompileError& error) {
    if (is_compilers_fault(kind, error.what())) throw std::logic_error(error.what());
    return false;
  }
}

// An entry starts with its checksum and its size. Mending them lets damage reach the decoder.
bool decodes(std::span<const uint8_t> input) {
  auto decode = [](const Bytes& entry) {
    std::span<const std::byte> bytes = std::as_bytes(std::span(entry));
    return vulkan::decode_entry(bytes).has_value();
  };
  Bytes entry(input.begin(), input.end());
  const bool is_accepted = decode(entry);
  if (entry.size() < 16) return is_accepted;
  const uint64_t size = entry.size();
  std::memcpy(&entry[8], &size, 8);
  const uint64_t checksum = XXH3_64bits(&entry[8], size - 8);
  std::memcpy(entry.data(), &checksum, 8);
  return decode(entry);
}

}  // namespace

bool consume(Input kind, std::span<const uint8_t> input) {
  return kind == Input::cache ? decodes(input) : compiles(kind, input);
}

Bytes seed_from(Input kind, std::span<const uint8_t> module) {
  if (kind == Input::spirv) return {module.begin(), module.end()};
  if (kind == Input::ir) {
    ir::Shader shader = spirv::read(as_words(module), options_for(0));
    // The text form cannot say these two.
    ir::rewrite(shader, [](ir::Builder& b, ir::Instr* instr) -> ir::Value {
      return instr->op == ir::Op::constant_base || instr->op == ir::Op::debug_print ? b.i64(0) : nullptr;
    });
    const std::string text = ir::print(shader);
    return {text.begin(), text.end()};
  }
  const std::vector<std::byte> entry =
      vulkan::encode_entry({1, 2}, compile(as_words(module), options_for(0)));
  const auto* first = reinterpret_cast<const uint8_t*>(entry.data());
  return {first, first + entry.size()};
}

}  // namespace tessera::fuzz
