// Runs a shader in the interpreter on one buffer of seeded random words.
#pragma once

#include <random>
#include <vector>

#include "compiler/interp/interpreter.h"

namespace tessera {

inline std::vector<uint32_t> interpret(const ir::Shader& shader) {
  std::vector<uint32_t> words(4096);
  std::mt19937 random(1);
  for (uint32_t& word : words) word = random();
  const interp::Binding buffer{.memory = std::as_writable_bytes(std::span(words))};
  interp::run(shader, {.buffers = {&buffer, 1}});
  return words;
}

}  // namespace tessera
