// What the fuzzers and the mutation test feed their inputs to.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace tessera::fuzz {

using Bytes = std::vector<uint8_t>;

enum class Input : uint8_t { spirv, ir, cache };

// Returns whether the input was accepted. Refusing it is fine, but a fault of the compiler's own throws
// std::logic_error. The input also chooses the target and the subgroup size.
bool consume(Input kind, std::span<const uint8_t> input);

// What a valid module is, or becomes, as an input of this kind.
Bytes seed_from(Input kind, std::span<const uint8_t> module);

// A few changes that know the format, so that most inputs get past the first checks.
void mutate(Input kind, Bytes& input, std::mt19937& random);

}  // namespace tessera::fuzz
