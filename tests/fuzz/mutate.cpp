// Damages SPIR-V by instructions and operands, IR text by lines and tokens, and anything else by words.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <string>

#include "compiler/spirv/grammar.h"
#include "fuzz/targets.h"

namespace tessera::fuzz {
namespace {

constexpr uint32_t kEdges[] = {0,  1,  2,  3,   4,    5,     7,        8,        16,       31,
                               32, 33, 64, 255, 1024, 65536, 1U << 30, ~0U >> 1, 1U << 31, ~0U};

template <class Items>
auto& pick(Items& items, std::mt19937& random) {
  return items[random() % std::size(items)];
}

// Removes, repeats or swaps.
template <class Item>
void rearrange(std::vector<Item>& items, std::mt19937& random) {
  const auto at = items.begin() + random() % items.size();
  switch (random() % 3) {
    case 0: items.erase(at); break;
    case 1: items.insert(at, Item(pick(items, random))); break;
    default: std::swap(*at, pick(items, random));
  }
}

using Words = std::vector<uint32_t>;

uint32_t opcode_of(const Words& instruction) { return instruction[0] & 0xffff; }

// Another id that the same kind of instruction defines, or that has the same type.
uint32_t similar_id(const std::vector<Words>& module, uint32_t id, std::mt19937& random) {
  std::vector<std::pair<uint32_t, uint32_t>> kinds;
  for (const Words& words : module) {
    const spirv::OpcodeInfo info = spirv::opcode_info(opcode_of(words));
    if (!info.has_result || words.size() < 2U + info.has_type) continue;
    kinds.emplace_back(words[1 + info.has_type], info.has_type ? words[1] : ~opcode_of(words));
  }
  const auto own = std::ranges::find(kinds, id, &std::pair<uint32_t, uint32_t>::first);
  if (own == kinds.end()) return id + 1;
  std::erase_if(kinds, [kind = own->second](const auto& other) { return other.second != kind; });
  return pick(kinds, random).first;
}

void change_instruction(std::vector<Words>& module, std::mt19937& random) {
  Words& words = pick(module, random);
  uint32_t& operand = random() % 2 == 0 ? words.back() : pick(words, random);
  switch (random() % 12) {
    case 0: return rearrange(module, random);
    case 1: return rearrange(words, random);
    case 2: words[0] = pick(module, random)[0]; return;
    case 3: words[0] += random() % 9 - 4; return;
    case 4:
    case 5: operand = pick(kEdges, random); return;
    case 6: operand = pick(pick(module, random), random); return;
    default: operand = similar_id(module, operand, random);
  }
}

void mutate_spirv(Bytes& input, std::mt19937& random) {
  constexpr size_t kHeader = 5;
  Words words(input.size() / 4);
  if (words.size() <= kHeader) return;
  std::memcpy(words.data(), input.data(), words.size() * 4);
  std::vector<Words> module;
  for (size_t at = kHeader; at < words.size(); at += module.back().size()) {
    module.emplace_back(&words[at],
                        words.data() + at + std::clamp<size_t>(words[at] >> 16, 1, words.size() - at));
  }
  change_instruction(module, random);
  words.resize(kHeader);
  for (Words& instruction : module) {
    if (instruction.empty()) continue;
    instruction[0] = static_cast<uint32_t>(instruction.size()) << 16 | opcode_of(instruction);
    words.insert(words.end(), instruction.begin(), instruction.end());
  }
  input.resize(words.size() * 4);
  std::memcpy(input.data(), words.data(), input.size());
}

// Pieces that, joined, are the text again.
std::vector<std::string> split(const Bytes& text, bool by_lines) {
  auto is_word = [](uint8_t c) { return std::isalnum(c) != 0 || c == '_' || c == '%' || c == '^'; };
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (i != 0 && (by_lines ? text[i - 1] == '\n' : !is_word(text[i - 1]) || !is_word(text[i])))
      pieces.emplace_back();
    pieces.back() += static_cast<char>(text[i]);
  }
  return pieces;
}

void mutate_text(Bytes& input, std::mt19937& random) {
  const bool by_lines = random() % 6 == 0;
  std::vector<std::string> pieces = split(input, by_lines);
  if (by_lines || random() % 12 == 0) {
    rearrange(pieces, random);
  } else {
    // A number becomes an edge case, and a name another with the same first character.
    std::string* token = &pick(pieces, random);
    for (unsigned tries = 0; tries < 8 && std::isalnum(static_cast<uint8_t>(token->back())) == 0; ++tries) {
      token = &pick(pieces, random);
    }
    std::vector<std::string> similar = pieces;
    std::erase_if(similar, [&](const std::string& other) { return other[0] != (*token)[0]; });
    const bool is_number = std::isdigit(static_cast<uint8_t>((*token)[0])) != 0;
    *token = is_number ? std::to_string(pick(kEdges, random)) : pick(similar, random);
  }
  input.clear();
  for (const std::string& piece : pieces) input.insert(input.end(), piece.begin(), piece.end());
}

// Counts and sizes gather at both ends.
void mutate_words(Bytes& input, std::mt19937& random) {
  if (input.size() < 8) return;
  const size_t distance = random() % std::min<size_t>(input.size() - 4, 400);
  std::memcpy(&input[random() % 2 == 0 ? distance : input.size() - 4 - distance], &pick(kEdges, random), 4);
  if (random() % 8 == 0) input.resize(random() % input.size());
}

}  // namespace

void mutate(Input kind, Bytes& input, std::mt19937& random) {
  do {
    if (input.empty()) return;
    (kind == Input::spirv ? mutate_spirv : kind == Input::ir ? mutate_text : mutate_words)(input, random);
  } while (random() % 3 == 0);
}

}  // namespace tessera::fuzz
