// libFuzzer's entry points. Every corpus holds SPIR-V modules at first: see docs/bad-input.md.
#include <algorithm>
#include <cstring>

#include "fuzz/targets.h"
#include "tessera/compiler.h"

namespace {

using namespace tessera::fuzz;

constexpr Input kInput = Input::TESSERA_FUZZ_INPUT;

Bytes from_corpus(std::span<const uint8_t> data) {
  const bool is_module = data.size() >= 4 && std::memcmp(data.data(), "\x03\x02\x23\x07", 4) == 0;
  try {
    return seed_from(is_module ? kInput : Input::spirv, data);
  } catch (const tessera::CompileError&) {
    return {};
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::mt19937 random(seed);
  Bytes input = from_corpus({data, size});
  if (input.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  mutate(kInput, input, random);
  size = std::min(input.size(), max_size);
  std::copy_n(input.begin(), size, data);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  consume(kInput, from_corpus({data, size}));
  return 0;
}
}
#pragma GCC visibility pop
